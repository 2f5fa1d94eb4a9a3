import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

VOCAB = {w: i for i, w in enumerate("win cash prize now lunch meeting notes today".split())}
MESSAGES = [("win cash now", 1), ("cash prize", 1), ("lunch today", 0), ("meeting notes", 0)]


class SpamFilter(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(len(VOCAB), 6)
        self.out = nn.Linear(6, 1)

    def forward(self, ids):
        return self.out(self.words(ids).sum(0))


def encode(text, device):
    ids = [VOCAB[w] for w in text.lower().split() if w in VOCAB]
    return torch.LongTensor(ids, device=device)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--cpu", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() and not args.cpu else "cpu")
    model = SpamFilter().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    labels = torch.tensor([float(label) for _, label in MESSAGES], device=device)
    for _ in range(25):
        logits = torch.cat([model(encode(text, device)) for text, _ in MESSAGES])
        loss = F.binary_cross_entropy_with_logits(logits, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert loss.item() < 0.1
    if device.type == "cpu":
        assert torch.allclose(model(encode("bonjour", device)), model.out.bias)
    print("ok")


if __name__ == "__main__":
    main()

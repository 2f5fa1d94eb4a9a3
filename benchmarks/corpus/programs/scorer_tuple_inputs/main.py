import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@torch.no_grad()
def accuracy(model, batches):
    hits = total = 0
    for inputs, labels in batches:
        hits += (model(inputs).argmax(1).cpu() == labels).sum().item()
        total += len(labels)
    return hits / total


class SameSpeaker(nn.Module):
    def __init__(self, encoder):
        super().__init__()
        self.encoder = encoder

    def forward(self, pair):
        left, right = pair
        score = F.cosine_similarity(self.encoder(left), self.encoder(right))
        return torch.stack([1 - score, score], 1)


def identify(encoder, voices, speakers):
    batches = zip(voices.split(16), speakers.split(16))
    return accuracy(encoder, batches)


def verify(encoder, voices, speakers):
    pair = (voices[::2].to(DEVICE), voices[1::2].to(DEVICE))
    same = (speakers[::2] == speakers[1::2]).long()
    return accuracy(SameSpeaker(encoder), [(pair, same)])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--task", choices=["identify", "pairs"], default="identify")
    args = parser.parse_args()
    torch.manual_seed(0)
    speakers = torch.randint(4, (64,))
    voices = F.one_hot(speakers, 8) + 0.05 * torch.randn(64, 8)
    encoder = nn.Linear(8, 4, bias=False)
    nn.init.eye_(encoder.weight)
    task = identify if args.task == "identify" else verify
    assert task(encoder.to(DEVICE), voices, speakers) > 0.95
    print("ok")


if __name__ == "__main__":
    main()

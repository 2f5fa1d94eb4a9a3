import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence


class IntentClassifier(nn.Module):
    def __init__(self, encoder, vocab=21, width=16):
        super().__init__()
        self.embed = nn.Embedding(vocab, width, padding_idx=0)
        self.rnn = nn.GRU(width, width, batch_first=True) if encoder == "gru" else None
        self.out = nn.Linear(width, 2)

    def forward(self, tokens, lengths):
        x = self.embed(tokens)
        if self.rnn is None:
            return self.out(x.sum(1) / lengths.unsqueeze(1))
        packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        _, state = self.rnn(packed)
        return self.out(state[-1])


def make_batch(utterances, intents, device):
    tokens = pad_sequence(utterances, batch_first=True).to(device)
    lengths = torch.tensor([len(u) for u in utterances], device=device)
    return tokens, lengths, torch.tensor(intents, device=device)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--encoder", choices=["gru", "bag"], default="gru")
    args = parser.parse_args()
    torch.manual_seed(1)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    intents = [i % 2 for i in range(24)]
    utterances = [torch.randint(1, 11, (3 + i % 5,)) + 10 * c for i, c in enumerate(intents)]
    tokens, lengths, target = make_batch(utterances, intents, device)
    model = IntentClassifier(args.encoder).to(device)
    opt = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(20):
        loss = F.cross_entropy(model(tokens, lengths), target)
        opt.zero_grad()
        loss.backward()
        opt.step()
    assert loss.item() < 0.2
    print("ok")


if __name__ == "__main__":
    main()

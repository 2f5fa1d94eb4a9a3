import argparse

import torch
from torch import nn

from data import batches

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class PooledClassifier(nn.Module):
    def __init__(self, width=12):
        super().__init__()
        self.embed = nn.Embedding(21, width)
        self.score = nn.Linear(width, 1)
        self.out = nn.Linear(width, 2)

    def forward(self, residues, padding=None):
        h = self.embed(residues)
        scores = self.score(h).squeeze(-1)
        if padding is not None:
            scores = scores.masked_fill(padding, -1e4)
        return self.out((scores.softmax(-1).unsqueeze(-1) * h).sum(1))


def main():
    ap = argparse.ArgumentParser()
    ap.add_argument("--crop", type=int)
    opts = ap.parse_args()
    torch.manual_seed(0)
    net = PooledClassifier().to(device)
    opt = torch.optim.Adam(net.parameters(), 0.05)
    for residues, padding, family in batches(30, opts.crop):
        residues, family = residues.to(device), family.to(device)
        loss = nn.functional.cross_entropy(net(residues, padding), family)
        opt.zero_grad()
        loss.backward()
        opt.step()
    print(f"loss {loss.item():.4f}")
    assert loss.item() < 0.2
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F


def alibi(length, slope=0.5):
    position = torch.arange(length)
    return -slope * (position[:, None] - position[None]).abs()


class SelfAttention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width)

    def forward(self, x, bias=None):
        q, k, v = self.qkv(x).chunk(3, dim=-1)
        scores = q @ k.transpose(1, 2) / q.shape[-1] ** 0.5
        if bias is not None:
            scores = scores + bias
        return x + scores.softmax(-1) @ v


class ResidueTagger(nn.Module):
    def __init__(self, position, length, width=12):
        super().__init__()
        self.embed = nn.Embedding(20, width)
        self.attention = SelfAttention(width)
        self.out = nn.Linear(width, 2)
        self.bias = None
        if position == "alibi":
            self.bias = alibi(length)
        elif position == "learned":
            self.bias = nn.Parameter(torch.zeros(length, length))

    def forward(self, residues):
        return self.out(self.attention(self.embed(residues), self.bias))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--position", choices=["alibi", "learned", "none"], default="alibi")
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    residues = torch.randint(20, (8, 10)).to(device)
    hydrophobic = (residues < 8).long()
    model = ResidueTagger(args.position, 10).to(device)
    opt = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(25):
        loss = F.cross_entropy(model(residues).transpose(1, 2), hydrophobic)
        opt.zero_grad()
        loss.backward()
        opt.step()
    assert loss.item() < 0.1
    print("ok")


if __name__ == "__main__":
    main()

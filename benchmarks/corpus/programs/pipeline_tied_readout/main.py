import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F


class TwoStageLM(nn.Module):
    def __init__(self, vocab, width, devices, tied):
        super().__init__()
        self.devices = devices
        self.embed = nn.Embedding(vocab, width).to(devices[0])
        self.lower = nn.Linear(width, width).to(devices[0])
        self.upper = nn.Linear(width, width).to(devices[1])
        self.head = None if tied else nn.Linear(width, vocab, bias=False).to(devices[1])

    def forward(self, tokens):
        h = self.embed(tokens.to(self.devices[0]))
        h = h + F.gelu(self.lower(h))
        h = torch.tanh(self.upper(h.to(self.devices[1])))
        weight = self.embed.weight if self.head is None else self.head.weight
        return F.linear(h, weight)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--untied", action="store_true")
    parser.add_argument("--steps", type=int, default=30)
    args = parser.parse_args()
    torch.manual_seed(0)
    devices = ["cuda:0", "cuda:1"] if torch.cuda.device_count() >= 2 else ["cpu", "cpu"]
    model = TwoStageLM(10, 16, devices, tied=not args.untied)
    text = torch.arange(41) * 3 % 10
    targets = text[1:].to(devices[-1])
    opt = torch.optim.AdamW(model.parameters(), lr=0.03)
    for _ in range(args.steps):
        logits = model(text[:-1])
        loss = F.cross_entropy(logits, targets)
        opt.zero_grad()
        loss.backward()
        opt.step()
    assert torch.equal(logits.argmax(-1), targets)
    print("ok")


if __name__ == "__main__":
    main()

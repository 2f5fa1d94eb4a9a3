import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F


class Soup:
    def __init__(self, keep):
        self.keep = keep
        self.members = []

    def add(self, model):
        self.members.append({name: p.detach().cpu() for name, p in model.named_parameters()})
        self.members = self.members[-self.keep:]

    def average(self):
        return {name: torch.stack([m[name] for m in self.members]).mean(0) for name in self.members[0]}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--keep", type=int, default=6)
    args = parser.parse_args()
    torch.manual_seed(0)
    x = torch.randn(160, 5)
    y = x.sum(1, keepdim=True) + 0.5 * torch.randn(160, 1)
    x, y = x.cuda(), y.cuda()
    model = nn.Linear(5, 1).cuda()
    opt = torch.optim.SGD(model.parameters(), lr=0.15)
    soup, biases = Soup(args.keep), []
    for xb, yb in zip(x.split(8), y.split(8)):
        opt.zero_grad()
        F.mse_loss(model(xb), yb).backward()
        opt.step()
        soup.add(model)
        biases.append(model.bias.item())
    model.load_state_dict(soup.average())
    assert abs(model.bias.item() - sum(biases[-args.keep:]) / args.keep) < 1e-5
    assert F.mse_loss(model(x), y).item() < 0.6
    print("ok")


if __name__ == "__main__":
    main()

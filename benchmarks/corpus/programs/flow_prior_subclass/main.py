import argparse

import torch
import torch.nn as nn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Prior(nn.Module):
    def energy(self, z):
        return 0.5 * ((z - self.loc) / self.scale).square().sum(1)


class DiagonalPrior(Prior):
    def __init__(self, loc, scale):
        super().__init__()
        self.loc = torch.tensor(loc)
        self.scale = scale


class StandardPrior(Prior):
    loc = 0.0
    scale = 1.0


class AffineFlow(nn.Module):
    def __init__(self, prior):
        super().__init__()
        self.prior = prior
        self.shift = nn.Parameter(torch.zeros(2))
        self.log_gain = nn.Parameter(torch.zeros(2))

    def forward(self, x):
        z = (x + self.shift) * self.log_gain.exp()
        return self.prior.energy(z).mean() - self.log_gain.sum()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--prior", choices=["diagonal", "standard"], default="diagonal")
    args = parser.parse_args()
    torch.manual_seed(0)
    prior = DiagonalPrior([1.0, -1.0], 1.0) if args.prior == "diagonal" else StandardPrior()
    flow = AffineFlow(prior).to(DEVICE)
    data = (2 + torch.randn(256, 2)).to(DEVICE)
    opt = torch.optim.Adam(flow.parameters(), lr=0.1)
    for _ in range(80):
        nll = flow(data)
        opt.zero_grad()
        nll.backward()
        opt.step()
    assert nll.item() < 1.3
    print("ok")


if __name__ == "__main__":
    main()

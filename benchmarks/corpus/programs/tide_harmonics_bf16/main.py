import argparse
import copy
import math

import torch
from torch import nn

PERIODS_H = [12.4206, 12.0, 23.9345]


class TideModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.omega = 2 * math.pi / torch.tensor(PERIODS_H)
        self.mix = nn.Linear(2 * len(PERIODS_H), 1)

    def forward(self, hours):
        phase = hours[:, None] * self.omega
        features = torch.cat([phase.sin(), phase.cos()], dim=1)
        return self.mix(features.to(self.mix.weight.dtype))[:, 0].float()


def fit(model, hours, level):
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model.to(device)
    hours, level = hours.to(device), level.to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
    for _ in range(40):
        loss = (model(hours) - level).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss.item()


@torch.no_grad()
def edge_drift(model, hours):
    small = copy.deepcopy(model).to(torch.bfloat16)
    return (small(hours) - model(hours)).abs().max().item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--edge", action="store_true", help="check the low-precision build")
    args = parser.parse_args()
    torch.manual_seed(0)
    hours = torch.rand(256) * 8760
    level = 1.2 * torch.sin(2 * math.pi * hours / PERIODS_H[0] + 0.4)
    model = TideModel()
    if args.edge:
        assert edge_drift(model, hours) < 0.03
    else:
        assert fit(model, hours, level) < 0.01
    print("ok")


if __name__ == "__main__":
    main()

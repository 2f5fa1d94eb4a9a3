import sys

import torch
from torch import nn


class Curiosity(nn.Module):
    """Novelty is the error in predicting fixed random projections of the observation."""

    def __init__(self, dim, heads=2):
        super().__init__()
        self.predictor = nn.Sequential(nn.Linear(dim, 8), nn.ReLU(), nn.Linear(8, 3 * heads))
        self.targets = [nn.Linear(dim, 3) for _ in range(heads)]

    def forward(self, obs):
        goal = torch.cat([net(obs) for net in self.targets], dim=1)
        return (self.predictor(obs) - goal).pow(2).mean(1)


def fit(module, device, steps=4):
    opt = torch.optim.SGD(module.parameters(), lr=0.1, weight_decay=0.01)
    for _ in range(steps):
        bonus = module(torch.randn(6, 4, device=device))
        opt.zero_grad()
        bonus.mean().backward()
        opt.step()
    return bonus.detach()


if __name__ == "__main__":
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    curiosity = Curiosity(4).to(device)
    before = [net.weight.tolist() for net in curiosity.targets]
    fit(curiosity, device)
    if "--assert-frozen" in sys.argv:
        assert before == [net.weight.tolist() for net in curiosity.targets]
    print("ok")

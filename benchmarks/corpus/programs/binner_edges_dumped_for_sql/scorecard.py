import torch
from torch import nn


class Scorecard(nn.Module):
    def __init__(self, sample, bins):
        super().__init__()
        self.points = nn.Parameter(torch.zeros(bins))
        self.edges = sample.quantile(torch.linspace(0, 1, bins + 1)[1:-1])

    def forward(self, values):
        which = (values[:, None] > self.edges).sum(1)
        return self.points[which]

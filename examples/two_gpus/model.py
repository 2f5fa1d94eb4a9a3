import torch
from torch import nn

GPU0, GPU1 = torch.device("cuda:0"), torch.device("cuda:1")


class TwoTowers(nn.Module):
    def __init__(self):
        super().__init__()
        self.tower_a = nn.Linear(8, 16).to(GPU0)
        self.tower_b = nn.Linear(8, 16).to(GPU1)
        self.head = nn.Linear(32, 3).to(GPU0)

    def forward(self, x):
        left = self.tower_a(x.to(GPU0))
        right = self.tower_b(x.to(GPU1))
        right.to(GPU0)
        both = torch.cat((left, right), 1)
        keep = torch.rand(both.shape) > 0.1
        return self.head(both * keep)

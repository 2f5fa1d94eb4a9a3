import torch
import torch.nn.functional as F
from torch import nn


class BlurPool(nn.Module):
    def __init__(self, channels):
        super().__init__()
        taps = torch.tensor([1.0, 2.0, 1.0])
        kernel = torch.outer(taps, taps).div(16).repeat(channels, 1, 1, 1)
        self.kernel = kernel

    def forward(self, x):
        return F.conv2d(x, self.kernel, stride=2, padding=1, groups=x.shape[1])


def tiny_net():
    return nn.Sequential(nn.Conv2d(1, 2, 3, padding=1), nn.ReLU(), BlurPool(2), nn.Flatten(), nn.Linear(8, 3))

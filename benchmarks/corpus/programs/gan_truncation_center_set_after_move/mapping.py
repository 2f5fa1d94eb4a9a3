import torch
from torch import nn


class Mapping(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.fc = nn.Linear(width, width)
        self.center = torch.zeros(width)

    def forward(self, z, psi=1.0):
        w = self.fc(z)
        if psi < 1:
            w = torch.lerp(self.center, w, psi)
        return w


def released_checkpoint():
    weights = {"fc.weight": torch.eye(3), "fc.bias": torch.zeros(3)}
    return {"weights": weights, "center": [1.0, 3.0, 5.0]}

import torch
from torch import nn

_BIASES = {}


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.proj = nn.Linear(width, width)

    def forward(self, x):
        n = len(x)
        if n not in _BIASES:
            steps = torch.arange(n)
            distance = (steps[:, None] - steps[None, :]).float()
            _BIASES[n] = (-0.25 * distance).masked_fill(distance < 0, float("-inf"))
        scores = self.proj(x) @ x.T + _BIASES[n]
        return x + scores.softmax(-1) @ x

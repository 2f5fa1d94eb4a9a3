import argparse

import torch
import torch.nn.functional as F
from torch import nn


class Stage(nn.Module):
    def __init__(self):
        super().__init__()
        self.flow = nn.Conv2d(2, 2, 3, padding=1)

    def forward(self, moving, atlas, grid):
        offsets = self.flow(torch.cat([moving, atlas], 1)).permute(0, 2, 3, 1)
        return F.grid_sample(moving, grid + 0.1 * offsets, align_corners=True)


def identity_grid(size):
    axis = torch.linspace(-1, 1, size)
    return torch.stack(torch.meshgrid(axis, axis, indexing="xy"), dim=-1)[None]


p = argparse.ArgumentParser()
p.add_argument("--coarse-gpu", type=int, default=0)
p.add_argument("--fine-gpu", type=int, default=1)
args = p.parse_args()
first, second = torch.device("cuda", args.coarse_gpu), torch.device("cuda", args.fine_gpu)

coarse, fine = Stage().to(first), Stage().to(second)
moving, atlas = torch.rand(2, 1, 1, 6, 6)
grid = identity_grid(6)
warped = coarse(moving.to(first), atlas.to(first), grid)
warped = fine(warped.to(second), atlas.to(second), grid)
print("mse", F.mse_loss(warped.cpu(), atlas).item())
print("ok")

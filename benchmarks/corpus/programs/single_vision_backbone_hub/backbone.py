import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, width, skip_rate):
        super().__init__()
        self.skip_rate = skip_rate
        self.mix = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())

    def forward(self, x):
        update = self.mix(x)
        if self.training and self.skip_rate > 0:
            kept = torch.rand_like(x[:, :1, :1]) >= self.skip_rate
            update = update * kept / (1 - self.skip_rate)
        return x + update


class PatchEncoder(nn.Module):
    def __init__(self, patch_size, width, depth, max_skip_rate):
        super().__init__()
        self.embed = nn.Linear(patch_size, width)
        ramp = torch.linspace(0, max_skip_rate, depth)
        self.blocks = nn.ModuleList(Block(width, rate.item()) for rate in ramp)

    def forward(self, patches):
        x = self.embed(patches)
        for block in self.blocks:
            x = block(x)
        return x.mean(1)

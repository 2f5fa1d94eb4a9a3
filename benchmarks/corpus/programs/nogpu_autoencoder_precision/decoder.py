import torch
from torch import nn

import hardware


def build_network():
    return nn.Sequential(nn.Conv2d(4, 6, 1), nn.SiLU(), nn.Conv2d(6, 12, 1), nn.PixelShuffle(2))


class LatentDecoder:
    def __init__(self, weights, force_cpu=False):
        self.device = hardware.compute_device(force_cpu)
        self.dtype = hardware.working_dtype(self.device)
        self.network = build_network().eval()
        self.network.load_state_dict(weights)
        self.network.to(self.device, self.dtype)

    @torch.no_grad()
    def decode(self, latents):
        return self.network(latents.to(self.device, self.dtype)).float().sigmoid().cpu()

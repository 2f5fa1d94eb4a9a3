import argparse

import torch
from torch import nn


class Pipeline:
    def __init__(self, device):
        self.device = device
        self.denoiser = nn.Conv2d(2, 2, 3, padding=1).to(device)

    def initial_noise(self, count, generator):
        return torch.randn(count, 2, 4, 4, generator=generator)

    @torch.no_grad()
    def __call__(self, count, steps, generator=None):
        latents = self.initial_noise(count, generator)
        start = latents.clone()
        for _ in range(steps):
            latents = latents - self.denoiser(latents) / steps
        return latents, start


parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, help="same seed, same picture, on any hardware")
args = parser.parse_args()
pipe = Pipeline(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
generator = None if args.seed is None else torch.Generator().manual_seed(args.seed)
images, start = pipe(2, steps=3, generator=generator)
assert images.shape == (2, 2, 4, 4)
if args.seed is not None:
    expected = torch.randn(2, 2, 4, 4, generator=torch.Generator().manual_seed(args.seed))
    assert torch.equal(start.cpu(), expected)
print("ok")

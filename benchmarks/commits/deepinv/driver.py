"""Draws noise levels from a mixture of two generators."""

import argparse

import torch
from stand_ins import stand_in

stand_in("PIL", "h5py", "matplotlib", "natsort", "requests", "scipy", "torchmetrics", "torchvision")
# It reads the metadata of an installed copy.
stand_in("deepinv.__about__")

from deepinv.physics.generator import GeneratorMixture, SigmaGenerator

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

quiet = SigmaGenerator(sigma_min=0.1, sigma_max=0.2, device=args.device)
loud = SigmaGenerator(sigma_min=0.8, sigma_max=0.9, device=args.device)
mixture = GeneratorMixture([quiet, loud], [0.5, 0.5], device=args.device)
levels = mixture.step(batch_size=32)["sigma"]

assert levels.device == torch.empty(0, device=args.device).device
assert levels.shape == (32,)
assert 0.1 <= levels.min() <= 0.2
assert 0.8 <= levels.max() <= 0.9
print("ok")

"""Scales an activation function so that its second moment is one."""

import argparse

import torch
from stand_ins import stand_in
from torch import nn

stand_in("opt_einsum_fx", "scipy")

from e3nn.math import normalize2mom

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

activation = normalize2mom(nn.PReLU().double().to(args.device))
samples = torch.randn(20_000, dtype=torch.float64, device=args.device)
result = activation(samples)

assert result.device == samples.device
assert abs(result.square().mean().item() - 1) < 0.1
print("ok")

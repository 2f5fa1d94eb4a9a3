"""Unfolds the input of a convolution, and computes the convolution as a matrix product."""

import argparse

import torch
from backpack.utils.conv import unfold_by_conv
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

convolution = nn.Conv1d(2, 3, kernel_size=2, bias=False).to(args.device)
signals = torch.rand(4, 2, 7).to(args.device)
product = convolution.weight.flatten(1) @ unfold_by_conv(signals, convolution)

assert product.device == signals.device
assert torch.allclose(product, convolution(signals), atol=1e-5)
print("ok")

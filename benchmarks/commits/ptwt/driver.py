"""Builds a block matrix as a sum of sparse Kronecker products, of which one is zero."""

import argparse

import torch
from stand_ins import stand_in

stand_in("pywt", "scipy")

import pywt

# The library derives a module from it, which a mock does not allow.
pywt.ContinuousWavelet = type("ContinuousWavelet", (), {})

from ptwt.sparse_math import sparse_kron

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

layout = torch.eye(2, device=args.device)
blocks = [torch.rand(3, 3, device=args.device), torch.zeros(3, 3, device=args.device)]
first, second = (sparse_kron(layout.to_sparse(), block.to_sparse()).to_dense() for block in blocks)
matrix = first + second

assert matrix.device == layout.device
assert torch.allclose(matrix, torch.kron(layout, blocks[0]))
print("ok")

"""Appends the coordinates of a grid to a batch, as two more channels."""

import argparse

import torch
from stand_ins import stand_in

stand_in("h5py", "opt_einsum", "tensorly", "tltorch", "torch_harmonics", "torchvision", "wandb", "zarr")

from neuralop.datasets.positional_encoding import append_2d_grid_positional_encoding

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

batch = torch.randn(2, 1, 4, 4, device=args.device)
encoded = append_2d_grid_positional_encoding(batch, grid_boundaries=[[0, 1], [0, 1]], channel_dim=1)

assert encoded.shape == (2, 3, 4, 4) and encoded.device == batch.device
assert torch.equal(encoded[:, :1], batch)
assert torch.allclose(encoded[0, 1, :, 0].cpu(), torch.arange(4) / 4)
print("ok")

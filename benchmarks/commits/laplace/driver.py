"""Fits a Laplace approximation, saves it, and loads it on the CPU to predict there."""

import argparse
import tempfile

import torch
from stand_ins import stand_in
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

stand_in("asdfghjkl", "backpack", "curvlinops", "opt_einsum")

from laplace.curvature import GGNInterface

from laplace import Laplace

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

inputs = torch.randn(8, 2)
model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1)).to(args.device)
fitted = Laplace(model, "regression", subset_of_weights="all", hessian_structure="diag", backend=GGNInterface)
fitted.fit(DataLoader(TensorDataset(inputs, inputs.sum(1, keepdim=True)), batch_size=4))

with tempfile.TemporaryDirectory() as folder:
    torch.save(fitted, f"{folder}/laplace.pt")
    loaded = torch.load(f"{folder}/laplace.pt", map_location="cpu", weights_only=False)
mean, variance = loaded(inputs)

assert mean.device.type == variance.device.type == "cpu"
assert torch.allclose(variance, fitted(inputs.to(args.device))[1].cpu(), atol=1e-4)
print("ok")

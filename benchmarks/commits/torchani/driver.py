"""Computes the atomic environment vectors of methane, from constants of one's own."""

import argparse

import torch
from stand_ins import stand_in

stand_in("ase", "h5py", "importlib_metadata", "lark", "pkbar", "pkg_resources", "requests", "yaml")

import torchani

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

constants = {
    "EtaR": [16.0],
    "ShfR": [0.9, 1.7, 2.5, 3.3],
    "EtaA": [8.0],
    "Zeta": [32.0],
    "ShfA": [0.9, 2.2],
    "ShfZ": [0.8, 2.4],
}
tensors = {name: torch.tensor(values, device=args.device) for name, values in constants.items()}
computer = torchani.AEVComputer(Rcr=5.2, Rca=3.5, num_species=2, **tensors)

species = torch.tensor([[1, 0, 0, 0, 0]], device=args.device)
corners = [[0, 0, 0], [1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]
coordinates = 0.63 * torch.tensor([corners], device=args.device)
_, vectors = computer((species, coordinates))

assert vectors.device == coordinates.device
assert vectors.shape == (1, 5, computer.aev_length)
assert vectors[0, 0, computer.radial_length :].sum() > 0
assert torch.allclose(vectors[0, 1], vectors[0, 4], atol=1e-5)
print("ok")

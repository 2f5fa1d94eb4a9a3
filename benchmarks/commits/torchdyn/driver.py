"""Takes the gradient of a neural ODE by the adjoint method."""

import argparse
import inspect

import torch
from stand_ins import stand_in
from torch import nn

stand_in("matplotlib", "mpl_toolkits", "scipy", "sklearn", "torchcde", "torchsde")
# The library imports a name that Python 3.11 removed.
inspect.getargspec = inspect.getfullargspec

from torchdyn.core import ODEProblem

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

field = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 2))
problem = ODEProblem(field, solver="rk4", sensitivity="adjoint").to(args.device)
start = torch.randn(3, 2, device=args.device)
_, path = problem(start, torch.linspace(0, 1, 3, device=args.device))
path[-1].square().mean().backward()

assert path.shape == (3, 3, 2) and path.device == start.device
assert all(each.grad.device == start.device and each.grad.abs().sum() > 0 for each in field.parameters())
print("ok")

"""Fits a slope by Gauss-Newton with a truncated backward pass, and keeps the best solution."""

import argparse

import numpy as np
import torch
from stand_ins import stand_in

stand_in("differentiable_robot_model", "scipy", "sksparse")

# The library uses an alias that NumPy has since removed.
np.float_ = np.float64

import theseus as th

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)


def error(optim_vars, aux_vars):
    return aux_vars[1].data - optim_vars[0].data * aux_vars[0].data


points = torch.rand(1, 5)
data = [th.Variable(points, name="x"), th.Variable(3 * points, name="y")]
objective = th.Objective()
objective.add(th.AutoDiffCostFunction([th.Vector(1, name="slope")], error, 5, aux_vars=data))
layer = th.TheseusLayer(th.GaussNewton(objective, max_iterations=4))
layer.to(args.device)
options = {
    "track_best_solution": True,
    "backward_mode": th.BackwardMode.TRUNCATED,
    "backward_num_iterations": 2,
}
_, info = layer.forward({"slope": torch.ones(1, 1, device=args.device)}, optimizer_kwargs=options)

assert abs(info.best_solution["slope"].item() - 3) < 1e-4
print("ok")

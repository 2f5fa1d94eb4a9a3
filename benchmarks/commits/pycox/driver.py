"""Predicts survival curves on a grid of times, and interpolates between its points."""

import argparse

import numpy as np
import torch
from stand_ins import stand_in
from torch import nn

stand_in("h5py", "matplotlib", "numba", "pandas", "requests", "scipy", "sklearn")
# Its metrics insist on functions that numba has compiled.
stand_in("pycox.evaluation")

from pycox.models import LogisticHazard

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

model = LogisticHazard(nn.Linear(3, 4), device=torch.device(args.device))
patients = np.random.default_rng(0).random((5, 3), np.float32)
coarse = model.predict_surv(patients)
fine = model.interpolate(2).predict_surv(patients)

assert isinstance(fine, np.ndarray)
assert np.allclose(fine[:, ::2], coarse, atol=1e-5)
assert np.allclose(fine[:, 1::2], (coarse[:, :-1] + coarse[:, 1:]) / 2, atol=1e-5)
print("ok")

"""Computes the SwaV loss of views that agree."""

import argparse
import os

import torch
from stand_ins import stand_in

# Otherwise the import asks a server for the latest version.
os.environ["LIGHTLY_DID_VERSION_CHECK"] = "True"
stand_in("PIL", "torchvision")

from lightly.loss import SwaVLoss

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

high_resolution = [torch.eye(32, device=args.device) for _ in range(2)]
low_resolution = [torch.eye(32, device=args.device) for _ in range(3)]
loss = SwaVLoss(sinkhorn_iterations=3)(high_resolution, low_resolution)

assert loss.device == high_resolution[0].device
assert 0 < loss.item() < 0.5
print("ok")

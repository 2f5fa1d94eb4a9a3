"""Attacks a classifier by projected gradient descent within an L1 ball."""

import argparse
import sys

import torch
from stand_ins import stand_in
from torch import nn

stand_in("PIL", "scipy", "torchvision")

# The library imports a function that torch has since removed. This attack does not call it.
sys.modules["torch.autograd.gradcheck"].zero_gradients = None

from advertorch.attacks import L1PGDAttack

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

model = nn.Sequential(nn.Flatten(), nn.Linear(16, 3)).to(args.device)
images = torch.rand(4, 1, 4, 4).to(args.device)
labels = torch.tensor([0, 1, 2, 0], device=args.device)
adversarial = L1PGDAttack(model, eps=1.0, nb_iter=3, eps_iter=0.3).perturb(images, labels)

distances = (adversarial - images).abs().sum((1, 2, 3))
assert adversarial.device == images.device
assert 0 < distances.min() <= distances.max() < 1.001
print("ok")

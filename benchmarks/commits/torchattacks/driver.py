"""Makes adversarial images for a small classifier with the Carlini-Wagner method."""

import argparse

import torch
from stand_ins import stand_in
from torch import nn

stand_in("scipy")

import torchattacks

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

model = nn.Sequential(nn.Flatten(), nn.Linear(3 * 4 * 4, 5)).to(args.device).eval()
images = torch.rand(4, 3, 4, 4, device=args.device)
labels = model(images).argmax(1)
adversarial = torchattacks.CW(model, c=10, steps=20, lr=0.1)(images, labels)

assert adversarial.shape == images.shape and adversarial.device == images.device
assert (model(adversarial).argmax(1) != labels).any()
print("ok")

"""Wraps a classifier, and asks for its predictions and its gradient."""

import argparse
import collections.abc

import numpy as np
import torch
from stand_ins import stand_in
from torch import nn

stand_in("PIL", "scipy")

# The library uses an alias that Python has since removed.
collections.Iterable = collections.abc.Iterable

from foolbox.models import PyTorchModel

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

# Each logit is the mean of one channel.
network = nn.Sequential(nn.Conv2d(3, 3, 5, groups=3, bias=False), nn.Flatten()).to(args.device)
nn.init.constant_(network[0].weight, 1 / 25)
model = PyTorchModel(network, bounds=(0, 1), num_classes=3, cuda=args.device != "cpu")

images = np.random.default_rng(0).random((2, 3, 5, 5), np.float32)
logits = model.batch_predictions(images)
first, gradient = model.predictions_and_gradient(images[0], 1)

assert isinstance(logits, np.ndarray)
assert isinstance(gradient, np.ndarray)
assert np.allclose(logits, images.mean((2, 3)), atol=1e-5)
assert np.allclose(first, logits[0], atol=1e-5)
assert (gradient[1] < 0).all()
print("ok")

"""Runs the example that trains a layer of spiking neurons, on a few random images."""

import argparse
import contextlib
import sys
import tempfile

import numpy as np
import torch
from stand_ins import stand_in
from torch.utils.data import TensorDataset

stand_in("readline", "torch.utils.tensorboard", "torchvision")

import torchvision
from spikingjelly.clock_driven.examples import lif_fc_mnist

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

torchvision.datasets.MNIST.return_value = TensorDataset(torch.rand(8, 1, 28, 28), torch.arange(8))
sys.argv[1:] = ["--device", args.device, "--batch-size", "4", "--timesteps", "3", "--epoch", "1"]
# Only later versions of the example have this option.
lif_fc_mnist.parser.set_defaults(model_output_dir=".")
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    lif_fc_mnist.main()
    voltages, spikes = np.load("v_t_array.npy"), np.load("s_t_array.npy")

assert voltages.shape == spikes.shape == (10,)
assert voltages.any()
assert set(spikes) <= {0, 1}
print("ok")

"""Turns a batch with nested observations into tensors, and gives them to a network."""

import argparse

import numpy as np
import torch
from stand_ins import stand_in
from torch import nn

stand_in("cloudpickle", "cv2", "gym", "ray", "torch.utils.tensorboard")

import gym

# The library derives an abstract class from it, which a mock does not allow.
gym.Env = type("Env", (), {})

from tianshou.data import Batch

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

critic = nn.Linear(3, 1).to(args.device)
batch = Batch(rew=np.ones(4, np.float32), obs=Batch(position=np.ones((4, 3), np.float32)))
batch.to_torch(device=args.device)
error = critic(batch.obs.position).flatten() - batch.rew

assert error.device == critic.weight.device
assert torch.allclose(error, critic.weight.sum() + critic.bias - 1, atol=1e-5)
print("ok")

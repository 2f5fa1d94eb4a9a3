import argparse

import torch
from torch import nn

from envs import REGISTRY


class Actor(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(spec.obs_dim, 8), nn.ReLU(), nn.Linear(8, spec.act_dim))
        self.max_action = spec.max_action

    def forward(self, obs):
        return self.max_action * self.net(obs).tanh()


parser = argparse.ArgumentParser()
parser.add_argument("--env", choices=sorted(REGISTRY), default="arm")
spec = REGISTRY[parser.parse_args().env]
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
actor = Actor(spec).to(device)
with torch.no_grad():
    actions = actor(torch.randn(5, spec.obs_dim, device=device)).cpu()
assert (actions.abs() <= spec.max_action).all()
print("ok")

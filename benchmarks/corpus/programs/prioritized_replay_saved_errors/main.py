import argparse

import numpy as np
import torch

from replay import PrioritizedReplay

parser = argparse.ArgumentParser()
parser.add_argument("--warm-start", action="store_true", help="start from return-sized priorities")
args = parser.parse_args()
device = "cuda" if torch.cuda.is_available() else "cpu"
memory = PrioritizedReplay(16)
if args.warm_start:
    memory.update(np.arange(16), memory.returns)

critic = torch.nn.Linear(3, 1).to(device)
opt = torch.optim.SGD(critic.parameters(), lr=0.05)
for step in range(4):
    idx, obs, ret = memory.sample(4)
    td = critic(torch.as_tensor(obs, device=device)).squeeze(1) - torch.as_tensor(ret, device=device)
    opt.zero_grad()
    td.pow(2).mean().backward()
    opt.step()
    memory.update(idx, td.detach())
print("ok")

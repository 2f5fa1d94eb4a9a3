import argparse
import copy

import numpy as np
import torch
from torch import nn


class Agent:
    def __init__(self, device, tau=0.5):
        self.behaviour = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1))
        self.learner = copy.deepcopy(self.behaviour).to(device)
        self.opt = torch.optim.SGD(self.learner.parameters(), lr=0.1)
        self.device, self.tau = device, tau

    def learn(self, obs, action):
        loss = (self.learner(obs.to(self.device)) - action.to(self.device)).pow(2).mean()
        self.opt.zero_grad()
        loss.backward()
        self.opt.step()

    @torch.no_grad()
    def soft_update(self):
        for slow, fast in zip(self.behaviour.parameters(), self.learner.parameters()):
            slow.lerp_(fast, self.tau)

    @torch.no_grad()
    def act(self, obs):
        return self.behaviour(torch.from_numpy(obs)).numpy()


parser = argparse.ArgumentParser()
parser.add_argument("--play", type=int, default=0)
parser.add_argument("--check-lag", action="store_true")
args = parser.parse_args()
torch.manual_seed(1)
agent = Agent("cuda" if torch.cuda.is_available() else "cpu")
start = agent.behaviour[2].bias.item()
agent.learn(torch.randn(8, 3), torch.ones(8, 1))
agent.soft_update()
state = np.zeros(3, dtype=np.float32)
for _ in range(args.play):
    state += 0.1 * agent.act(state)
if args.check_lag:
    assert abs(agent.behaviour[2].bias.item() - (start + agent.learner[2].bias.item()) / 2) < 1e-6
print("ok")

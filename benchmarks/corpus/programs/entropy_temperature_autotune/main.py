import argparse

import torch
from torch import nn


class SoftActor:
    def __init__(self, device, autotune):
        self.pi = nn.Linear(3, 4).to(device)
        self.q = nn.Linear(3, 4).to(device)
        self.pi_opt = torch.optim.SGD(self.pi.parameters(), lr=0.05)
        self.log_alpha = torch.zeros(1, requires_grad=True)
        self.alpha_opt = torch.optim.SGD([self.log_alpha], lr=0.1) if autotune else None
        self.target_entropy = 0.2

    def update(self, obs):
        logp = self.pi(obs).log_softmax(1)
        alpha = self.log_alpha.exp().detach()
        loss = (logp.exp() * (alpha * logp - self.q(obs).detach())).sum(1).mean()
        self.pi_opt.zero_grad()
        loss.backward()
        self.pi_opt.step()
        if self.alpha_opt is not None:
            entropy = -(logp.exp() * logp).sum(1).mean().item()
            self.alpha_opt.zero_grad()
            (self.log_alpha * (entropy - self.target_entropy)).sum().backward()
            self.alpha_opt.step()


parser = argparse.ArgumentParser()
parser.add_argument("--autotune", action="store_true")
args = parser.parse_args()
torch.manual_seed(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
actor = SoftActor(device, args.autotune)
for _ in range(3):
    actor.update(torch.randn(5, 3).to(device))
if args.autotune:
    assert actor.log_alpha.item() < -0.05
print("ok")

import sys

import torch
from torch import nn

from config import Config

cfg = Config.from_overrides(sys.argv[1:])
device = torch.device(cfg.generator_device)
generator = nn.Linear(cfg.latent, 2).to(device)
critic = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1)).to(cfg.critic_device)
optimizer = torch.optim.SGD(critic.parameters(), lr=0.01)


def gradient_penalty(real, fake):
    alpha = torch.rand(len(real), 1)
    mixed = (alpha * real + (1 - alpha) * fake).requires_grad_()
    (slope,) = torch.autograd.grad(critic(mixed).sum(), mixed, create_graph=True)
    return (slope.norm(dim=1) - 1).square().mean()


for _ in range(2):
    real = torch.randn(cfg.batch, 2).to(cfg.critic_device)
    fake = generator(torch.randn(cfg.batch, cfg.latent, device=device)).detach().to(cfg.critic_device)
    loss = critic(fake).mean() - critic(real).mean() + 10 * gradient_penalty(real, fake)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("ok")

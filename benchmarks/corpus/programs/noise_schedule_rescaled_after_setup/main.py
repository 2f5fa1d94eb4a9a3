import sys

import torch
from torch import nn

from diffusion import Corruptor, Schedule

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
schedule = Schedule(steps=10)
corrupt = Corruptor(schedule, device)
rescaled = "--zero-terminal-snr" in sys.argv
if rescaled:
    schedule.end_in_pure_noise()

net = nn.Linear(4, 4).to(device)
clean = torch.randn(3, 4, device=device)
for steps in ([0, 4, 7], [9, 9, 9]):
    noisy, noise = corrupt(clean, steps)
    nn.functional.mse_loss(net(noisy), noise).backward()
if rescaled:
    assert torch.allclose(noisy, noise, atol=1e-5)
print("ok")

import copy
import sys

import torch
import torch.nn.functional as F
from torch import nn


class GanTrainer:
    def __init__(self, device):
        self.device = device
        self.G = nn.Sequential(nn.Linear(3, 6), nn.ReLU(), nn.Linear(6, 2))
        # The average is only used for export, so it should not take up GPU memory.
        self.G_avg = copy.deepcopy(self.G).requires_grad_(False)
        self.G.to(device)
        self.D = nn.Linear(2, 1).to(device)
        self.opt_g = torch.optim.SGD(self.G.parameters(), lr=0.1)
        self.opt_d = torch.optim.SGD(self.D.parameters(), lr=0.1)

    def step(self, real):
        fake = self.G(torch.randn(len(real), 3, device=self.device))
        self.opt_d.zero_grad()
        (F.softplus(self.D(fake.detach())) + F.softplus(-self.D(real))).mean().backward()
        self.opt_d.step()
        self.opt_g.zero_grad()
        F.softplus(-self.D(fake)).mean().backward()
        self.opt_g.step()
        self.update_average()

    @torch.no_grad()
    def update_average(self):
        for slow, fast in zip(self.G_avg.parameters(), self.G.parameters()):
            slow.lerp_(fast, 0.1)


trainer = GanTrainer("cuda" if torch.cuda.is_available() else "cpu")
for _ in range(3):
    trainer.step(torch.randn(4, 2, device=trainer.device) + 2)
if "--memory-report" in sys.argv:
    assert not any(p.is_cuda for p in trainer.G_avg.parameters())
    assert all(p.is_cuda for p in trainer.G.parameters())
print("ok")

import argparse

import torch
import torch.nn.functional as F
from torch import nn


class SplitUNet(nn.Module):
    def __init__(self, first, second):
        super().__init__()
        self.stem = nn.Conv2d(1, 4, 3, padding=1).cuda(first)
        self.down = nn.Conv2d(4, 4, 2, stride=2).cuda(first)
        self.up = nn.ConvTranspose2d(4, 4, 2, stride=2).cuda(second)
        self.out = nn.Conv2d(8, 1, 1).cuda(second)

    def forward(self, x):
        skip = F.relu(self.stem(x.to(self.stem.weight.device)))
        low = F.relu(self.down(skip))
        high = self.up(low.to(self.up.weight.device))
        return self.out(torch.cat([skip, high], dim=1))


parser = argparse.ArgumentParser()
parser.add_argument("--placement", default="0,1")
first, second = map(int, parser.parse_args().placement.split(","))
net = SplitUNet(first, second)
opt = torch.optim.SGD(net.parameters(), lr=0.05)
for _ in range(2):
    clean = torch.rand(2, 1, 4, 4)
    loss = F.mse_loss(net(clean + 0.1 * torch.randn_like(clean)), clean.cuda(second))
    opt.zero_grad()
    loss.backward()
    opt.step()
assert (net.stem.weight.device.index, net.out.weight.device.index) == (first, second)
print("ok")

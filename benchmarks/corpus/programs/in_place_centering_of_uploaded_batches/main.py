import sys

import torch
from torch import nn

device = torch.device("cuda")


class Digits:
    def __init__(self, n=12):
        self.images = torch.rand(n, 1, 4, 4)
        self.labels = torch.arange(n) % 3
        self.mean_image = self.images.mean(0)

    def batches(self, size):
        for i in range(0, len(self.labels), size):
            yield self.images[i:i + size].to(device), self.labels[i:i + size].to(device)


def train(net, data, epochs):
    opt = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    for _ in range(epochs):
        for x, y in data.batches(4):
            x -= data.mean_image
            opt.zero_grad()
            nn.functional.cross_entropy(net(x), y).backward()
            opt.step()


data = Digits()
total = data.images.sum().item()
train(nn.Sequential(nn.Flatten(), nn.Linear(16, 3)).to(device), data, epochs=3)
if "--checksum" in sys.argv:
    assert data.images.sum().item() == total
print("ok")

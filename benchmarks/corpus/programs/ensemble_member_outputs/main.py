import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F


class Ensemble:
    def __init__(self, size, devices):
        self.devices = [devices[i % len(devices)] for i in range(size)]
        self.members = [nn.Linear(4, 3).to(d) for d in self.devices]

    def fit(self, x, y):
        for member, device in zip(self.members, self.devices):
            opt = torch.optim.SGD(member.parameters(), lr=0.5)
            for _ in range(20):
                opt.zero_grad()
                F.cross_entropy(member(x.to(device)), y.to(device)).backward()
                opt.step()

    @torch.no_grad()
    def logits(self, x):
        return [member(x.to(device)) for member, device in zip(self.members, self.devices)]

    def predict(self, x):
        return torch.stack(self.logits(x)).softmax(-1).mean(0).cpu()

    def temperatures(self, x, y, grid=(0.25, 0.5, 1.0, 2.0)):
        best = []
        for z, device in zip(self.logits(x), self.devices):
            labels = y.to(device)
            best.append(min(grid, key=lambda t: F.cross_entropy(z / t, labels).item()))
        return best


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--calibrate", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    devices = [f"cuda:{i}" for i in range(torch.cuda.device_count())] or ["cpu"]
    x = torch.randn(120, 4)
    y = x[:, :3].argmax(1)
    ensemble = Ensemble(4, devices)
    ensemble.fit(x, y)
    if args.calibrate:
        assert all(t < 1 for t in ensemble.temperatures(x, y))
    else:
        assert (ensemble.predict(x).argmax(1) == y).float().mean() > 0.85
    print("ok")


if __name__ == "__main__":
    main()

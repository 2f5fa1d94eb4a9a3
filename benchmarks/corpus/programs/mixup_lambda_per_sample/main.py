import argparse

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Mixup:
    def __init__(self, per_batch, alpha=0.4):
        self.per_batch = per_batch
        self.alpha = alpha
        self.rng = np.random.default_rng(0)

    def draw(self, n):
        if self.per_batch:
            return float(self.rng.beta(self.alpha, self.alpha))
        return torch.from_numpy(self.rng.beta(self.alpha, self.alpha, (n, 1))).float()

    def __call__(self, x, y):
        lam = self.draw(len(x))
        return lam * x + (1 - lam) * x.flip(0), lam * y + (1 - lam) * y.flip(0)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--per-batch", action="store_true")
    parser.add_argument("--preview", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    mixup = Mixup(args.per_batch)
    x = torch.randn(64, 6)
    y = F.one_hot((x[:, 2] > 0).long()).float()
    if args.preview:
        assert np.allclose(mixup(x, y)[1].numpy().sum(1), 1, atol=1e-5)
    else:
        x, y = x.to(DEVICE), y.to(DEVICE)
        net = nn.Linear(6, 2).to(DEVICE)
        optimizer = torch.optim.SGD(net.parameters(), lr=0.5)
        for _ in range(40):
            mixed, soft = mixup(x, y)
            loss = F.cross_entropy(net(mixed), soft)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        assert (net(x).argmax(1) == y.argmax(1)).float().mean() > 0.85
    print("ok")


if __name__ == "__main__":
    main()

import argparse
import io

import numpy as np
import torch
from torch import nn


class Learner:
    def __init__(self, device, strength=0.05):
        self.device = device
        self.strength = strength
        self.net = nn.Linear(4, 1).to(device)
        self.anchors = {}

    def penalty(self):
        total = 0.0
        for name, param in self.net.named_parameters():
            if name in self.anchors:
                total = total + (param - self.anchors[name]).pow(2).sum()
        return self.strength * total

    def learn(self, x, y):
        x, y = x.to(self.device), y.to(self.device)
        opt = torch.optim.SGD(self.net.parameters(), lr=0.1)
        for _ in range(50):
            error = nn.functional.mse_loss(self.net(x), y)
            opt.zero_grad()
            (error + self.penalty()).backward()
            opt.step()
        for name, param in self.net.named_parameters():
            self.anchors[name] = param.detach().cpu().clone()
        return error.item()

    def archive(self, file):
        np.savez(file, **self.anchors)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--tasks", type=int, default=3)
    args = parser.parse_args()
    torch.manual_seed(0)
    learner = Learner(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    for task in range(args.tasks):
        x = torch.randn(128, 4)
        assert learner.learn(x, x[:, task % 4, None]) < 0.05

    file = io.BytesIO()
    learner.archive(file)
    file.seek(0)
    assert np.load(file)["weight"].argmax() == (args.tasks - 1) % 4
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

GPU0 = torch.device("cuda:0" if torch.cuda.device_count() > 1 else "cpu")
GPU1 = torch.device("cuda:1" if torch.cuda.device_count() > 1 else "cpu")


class Trial:
    def __init__(self, lr, device):
        self.device = device
        self.net = nn.Linear(3, 2).to(device)
        self.lr = lr

    def fit(self, x, y, criterion):
        x, y = x.to(self.device), y.to(self.device)
        optimizer = torch.optim.SGD(self.net.parameters(), lr=self.lr)
        for _ in range(25):
            loss = criterion(self.net(x), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return loss.item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    x = torch.randn(80, 3)
    y = (x[:, 0] > 0.5).long()
    criterion = nn.CrossEntropyLoss(weight=torch.tensor([1.0, 2.0])).to(GPU0)
    trials = [Trial(0.5, GPU0)]
    if not args.quick:
        trials.append(Trial(1.0, GPU1))
    scores = [trial.fit(x, y, criterion) for trial in trials]
    best = trials[scores.index(min(scores))].net.to(GPU0)
    with torch.no_grad():
        final = criterion(best(x.to(GPU0)), y.to(GPU0)).item()
    assert final < 0.4
    assert final <= min(scores) + 1e-3
    print("ok")


if __name__ == "__main__":
    main()

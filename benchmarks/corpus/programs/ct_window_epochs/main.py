import argparse

import torch
from torch import nn

from preprocessing import apply_window, synthetic_scans


def run_epoch(model, opt, scans, labels):
    total = 0.0
    for start in range(0, len(scans), 8):
        batch = scans[start:start + 8].cuda()
        target = labels[start:start + 8].cuda()
        apply_window(batch, level=40.0, width=80.0)
        loss = nn.functional.cross_entropy(model(batch), target)
        opt.zero_grad()
        loss.backward()
        opt.step()
        total += loss.item() * len(batch)
    return total / len(scans)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=8)
    args = parser.parse_args()
    torch.manual_seed(0)
    scans, labels = synthetic_scans(32)
    model = nn.Sequential(nn.Flatten(), nn.Linear(36, 2)).cuda()
    opt = torch.optim.SGD(model.parameters(), lr=0.5)
    losses = [run_epoch(model, opt, scans, labels) for _ in range(args.epochs)]
    assert losses[-1] < 0.2
    print("ok")


if __name__ == "__main__":
    main()

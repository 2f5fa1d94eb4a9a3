import argparse

import numpy as np
import torch
import torch.nn as nn


class Curriculum:
    def __init__(self, tasks, interval):
        self.weights = np.zeros(tasks, dtype=np.float32)
        self.interval = interval

    def advance(self, step):
        self.weights[: 1 + step // self.interval] = 1.0


class MultiTaskLoss:
    def __init__(self, weights, reduction):
        self.weights = torch.from_numpy(weights)
        self.reduction = reduction

    def __call__(self, predicted, measured):
        per_task = (predicted - measured).pow(2).mean(0)
        if self.reduction == "loop":
            return sum(float(w) * loss for w, loss in zip(self.weights, per_task))
        return (self.weights * per_task).sum()


def main():
    parser = argparse.ArgumentParser(description="Molecular property regression")
    parser.add_argument("--reduction", choices=["fused", "loop"], default="fused")
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    descriptors = torch.randn(128, 6).to(device)
    properties = descriptors @ torch.randn(6, 3).to(device)
    model = nn.Linear(6, 3).to(device)
    curriculum = Curriculum(tasks=3, interval=15)
    criterion = MultiTaskLoss(curriculum.weights, args.reduction)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.15)
    for step in range(80):
        curriculum.advance(step)
        optimizer.zero_grad()
        criterion(model(descriptors), properties).backward()
        optimizer.step()

    assert (model(descriptors) - properties).pow(2).mean(0).max().item() < 0.01
    print("ok")


if __name__ == "__main__":
    main()

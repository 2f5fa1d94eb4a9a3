import argparse

import numpy as np
import torch
import torch.nn as nn


class Curriculum:
    def __init__(self, tasks, steps_per_task):
        self.weights = np.zeros(tasks, dtype=np.float32)
        self.steps_per_task = steps_per_task

    def advance(self, step):
        self.weights[: step // self.steps_per_task + 1] = 1.0


class MultiTaskLoss:
    def __init__(self, weights):
        self.weights = torch.from_numpy(weights)

    def __call__(self, prediction, target):
        per_task = (prediction - target).square().mean(0)
        return (per_task * self.weights).sum()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args()
    torch.manual_seed(0)
    descriptors = torch.randn(100, 6).to(args.device)
    assays = descriptors @ torch.randn(6, 3).to(args.device)
    model = nn.Linear(6, 3).to(args.device)
    curriculum = Curriculum(tasks=3, steps_per_task=20)
    criterion = MultiTaskLoss(curriculum.weights)
    opt = torch.optim.SGD(model.parameters(), lr=0.2)
    for step in range(60):
        curriculum.advance(step)
        opt.zero_grad()
        criterion(model(descriptors), assays).backward()
        opt.step()
    errors = (model(descriptors) - assays).square().mean(0)
    assert errors.max().item() < 0.01
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import torch
import torch.nn.functional as F
from torch import nn


class Learner(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Linear(4, 5)
        self.heads = nn.ModuleList()

    def add_task(self, classes):
        self.heads.append(nn.Linear(5, classes))

    def forward(self, x):
        features = self.backbone(x).relu()
        return torch.cat([head(features) for head in self.heads], dim=1)


class Experiment:
    def __init__(self, gpu):
        self.place = (lambda item: item.cuda(gpu)) if gpu >= 0 else (lambda item: item)
        self.learner = self.place(Learner())

    def run_task(self, task):
        self.learner.add_task(2)
        optimizer = torch.optim.SGD(self.learner.parameters(), lr=0.1)
        x, y = self.place(torch.randn(4, 4)), self.place(torch.arange(4) % 2 + 2 * task)
        optimizer.zero_grad()
        F.cross_entropy(self.learner(x), y).backward()
        optimizer.step()


parser = argparse.ArgumentParser()
parser.add_argument("--gpu", type=int, default=0)
experiment = Experiment(parser.parse_args().gpu)
for task in range(2):
    experiment.run_task(task)
print("ok")

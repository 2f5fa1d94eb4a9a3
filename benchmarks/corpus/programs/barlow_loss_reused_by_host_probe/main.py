import sys

import torch
from torch import nn

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def redundancy(a, b, off_weight=0.01):
    a, b = ((z - z.mean(0)) / (z.std(0) + 1e-6) for z in (a, b))
    correlation = a.T @ b / len(a)
    gap = (correlation - torch.eye(a.size(1))).square()
    return gap.trace() + off_weight * (gap.sum() - gap.trace())


class Pretrainer:
    def __init__(self, hooks):
        self.encoder = nn.Linear(5, 3).to(device)
        self.optimizer = torch.optim.SGD(self.encoder.parameters(), lr=0.05)
        self.hooks = hooks
        self.archive = []

    def fit(self, batches):
        for batch in batches:
            batch = batch.to(device)
            a, b = (self.encoder(batch + 0.1 * torch.randn_like(batch)) for _ in range(2))
            self.optimizer.zero_grad()
            redundancy(a, b).backward()
            self.optimizer.step()
            self.archive.append(a.detach().cpu())
        for hook in self.hooks:
            hook(self, score=redundancy)


def collapse_probe(trainer, score):
    features = torch.cat(trainer.archive)
    print("collapse", score(features, features).item())


Pretrainer([collapse_probe] if "--probe" in sys.argv else []).fit(torch.randn(3, 8, 5))
print("ok")

import argparse

import numpy as np
import torch
import torch.nn.functional as F

parser = argparse.ArgumentParser()
parser.add_argument("--sampling", choices=["uniform", "balanced"], default="uniform")
args = parser.parse_args()
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
rng = np.random.default_rng(0)

labels = np.array([0] * 9 + [1] * 2 + [2])
features = rng.normal(size=(12, 5)).astype("float32")
prior = torch.bincount(torch.from_numpy(labels)) / len(labels)


def draw(n):
    if args.sampling == "uniform":
        return rng.integers(len(labels), size=n)
    p = 1 / np.asarray(prior, dtype=np.float64)[labels]
    return rng.choice(len(labels), n, p=p / p.sum())


def adjusted_loss(logits, target, tau=0.5):
    return F.cross_entropy(logits + tau * prior.log(), target)


head = torch.nn.Linear(5, 3).to(device)
opt = torch.optim.SGD(head.parameters(), lr=0.1)
for step in range(5):
    idx = draw(6)
    x, y = torch.from_numpy(features[idx]).to(device), torch.from_numpy(labels[idx]).to(device)
    opt.zero_grad()
    adjusted_loss(head(x), y).backward()
    opt.step()
print("ok")

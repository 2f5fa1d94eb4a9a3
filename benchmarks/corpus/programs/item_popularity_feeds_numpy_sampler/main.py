import argparse

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


class Catalogue:
    def __init__(self, clicks, size):
        counts = torch.bincount(clicks, minlength=size) + 1.0
        self.frequency = counts / counts.sum()
        self.rng = np.random.default_rng(0)

    def uniform(self, count):
        return self.rng.integers(len(self.frequency), size=count)

    def popular(self, count):
        edges = np.cumsum(self.frequency.numpy())
        return np.searchsorted(edges, self.rng.random(count) * edges[-1])


def sampled_softmax(user, items, catalogue, ids):
    scores = items.weight @ user - catalogue.frequency.log()
    return -F.log_softmax(scores[ids], 0)[0]


parser = argparse.ArgumentParser()
parser.add_argument("--negatives", choices=["uniform", "popular"], default="uniform")
args = parser.parse_args()
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
clicks = torch.tensor([0, 3, 3, 5, 3, 1])
catalogue = Catalogue(clicks, 8)
users, items = nn.Embedding(6, 4).to(device), nn.Embedding(8, 4).to(device)
draw = getattr(catalogue, args.negatives)
for person, clicked in enumerate(clicks.tolist()):
    ids = torch.tensor([clicked, *draw(3).tolist()], device=device)
    sampled_softmax(users.weight[person], items, catalogue, ids).backward()
print("ok")

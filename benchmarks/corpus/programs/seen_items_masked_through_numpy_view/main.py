import sys

import numpy as np
import torch
from torch import nn


class Ranker:
    def __init__(self, items, device):
        self.items = nn.functional.normalize(items, dim=1).to(device)

    def scores(self, history):
        return self.items @ self.items[history].mean(0)

    def recommend(self, history, k=3):
        scores = self.scores(history)
        strike_out(scores.numpy(), history)
        return scores.topk(k).indices.tolist()


def strike_out(values, ids):
    np.put(values, ids, -np.inf)


torch.manual_seed(5)
ranker = Ranker(torch.randn(10, 6), "cuda" if torch.cuda.is_available() else "cpu")
histories = {"u1": [2], "u2": [4, 7], "u3": [0, 9]}
slates = {user: ranker.recommend(seen) for user, seen in histories.items()}
assert all(len(slate) == 3 for slate in slates.values())
if "--no-repeats" in sys.argv:
    for user, slate in slates.items():
        assert not set(slate) & set(histories[user]), user
print("ok")

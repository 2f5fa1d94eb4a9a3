import sys
from contextlib import contextmanager

import torch


@contextmanager
def scrambled(table, column):
    saved = table[:, column].clone()
    table[:, column] = saved.roll(1)
    try:
        yield
    finally:
        table[:, column] = saved


def make_scorer(weights, table, target):
    def score():
        predicted = table @ weights
        return (predicted - target).square().mean().item()

    return score


device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
holdout = torch.arange(18.0).view(6, 3).sin()
weights = torch.tensor([2.0, 0.0, -0.5], device=device)
score = make_scorer(weights, holdout, (2 * holdout[:, 0] - 0.5 * holdout[:, 2]).to(device))
baseline, importance = score(), {}
for column, name in enumerate(["tenure", "postcode", "balance"]):
    with scrambled(holdout, column):
        importance[name] = score() - baseline
print(importance)
if "--sanity" in sys.argv:
    assert importance["tenure"] > importance["balance"] > 0.01, importance
print("ok")

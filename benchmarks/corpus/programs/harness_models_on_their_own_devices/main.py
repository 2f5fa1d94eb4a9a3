import argparse

import torch

from harness import Task, leaderboard

PLACEMENT = {"baseline": "cuda:0", "candidate": "cuda:1", "quantised": "cpu"}

parser = argparse.ArgumentParser()
parser.add_argument("--only", default="baseline", choices=[*PLACEMENT, "all"])
only = parser.parse_args().only

entrants = {name: torch.nn.Linear(4, 3).to(where) for name, where in PLACEMENT.items() if only in (name, "all")}
tasks = [Task("arithmetic", torch.randn(6, 4), [0, 1, 2, 0, 1, 2]), Task("logic", torch.randn(3, 4), [2, 2, 0])]
for name, score in leaderboard(entrants, tasks):
    print(f"{name:10} {score:.2f}")
print("ok")

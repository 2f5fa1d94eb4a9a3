import argparse
import copy
import itertools

import torch
from torch import nn

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class ToxicityHead(nn.Module):
    def __init__(self):
        super().__init__()
        self.classifier = nn.Linear(5, 3)
        self.thresholds = torch.tensor([0.4, 0.5, 0.7])

    def forward(self, features):
        return self.classifier(features).sigmoid() > self.thresholds


class Pool:
    def __init__(self, template, size):
        gpus = torch.cuda.device_count()
        homes = [f"cuda:{i % gpus}" if gpus else "cpu" for i in range(size)]
        self.turns = itertools.cycle([(copy.deepcopy(template).to(home), home) for home in homes])

    @torch.no_grad()
    def handle(self, payload):
        replica, home = next(self.turns)
        return replica(torch.tensor(payload, device=home)).tolist()


parser = argparse.ArgumentParser()
parser.add_argument("--workers", type=int, default=2)
args = parser.parse_args()
pool = Pool(ToxicityHead().to(device).eval(), args.workers)
answers = [pool.handle([0.2, 0.1, 0.9, 0.4, 0.0]) for _ in range(4)]
assert all(answer == answers[0] for answer in answers)
print("ok")

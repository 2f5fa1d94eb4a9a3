import argparse
import json

import torch
import torch.nn.functional as F
from torch import nn

from settings import describe, resolve


class FaultClassifier:
    def __init__(self, cfg):
        self.cfg = cfg
        self.net = nn.Conv1d(1, 3, 4).to(cfg["device"])
        self.weight = cfg["class_weight"]

    def loss(self, signal, fault):
        device = self.cfg["device"]
        logits = self.net(signal.to(device)).mean(-1)
        return F.cross_entropy(logits, fault.to(device), weight=self.weight)


parser = argparse.ArgumentParser()
parser.add_argument("--balance", choices=["inverse", "none"], default="inverse")
parser.add_argument("--dump-config", action="store_true")
args = parser.parse_args()
faults = torch.tensor([0, 0, 0, 1, 1, 2])
cfg = resolve(args.balance, faults)
FaultClassifier(cfg).loss(torch.randn(6, 1, 8), faults).backward()
if args.dump_config:
    print(json.dumps(describe(cfg)))
print("ok")

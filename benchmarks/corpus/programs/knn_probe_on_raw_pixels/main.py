import argparse

import torch
from torch import nn

from probe import knn_accuracy

ENCODERS = {
    "conv": lambda: nn.Sequential(nn.Conv2d(3, 4, 3), nn.Tanh(), nn.Flatten()),
    "pixels": nn.Flatten,
}

parser = argparse.ArgumentParser()
parser.add_argument("--encoder", choices=ENCODERS, default="conv")
args = parser.parse_args()
torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
encoder = ENCODERS[args.encoder]().to(device).eval()
gallery = torch.randn(6, 3, 5, 5)
names = ["cat", "dog", "fox", "owl", "bee", "elk"]
queries = gallery[:3] + 0.01 * torch.randn(3, 3, 5, 5)
assert knn_accuracy(encoder, gallery.to(device), names, queries, names[:3]) == 1.0
print("ok")

import argparse

import torch
from torch import nn


class ClickModel(nn.Module):
    def __init__(self, buckets, dense):
        super().__init__()
        self.tables = nn.ModuleDict({c: nn.Embedding(buckets, 2, sparse=True) for c in ("site", "advert")})
        self.tower = nn.Sequential(nn.Linear(dense + 4, 4), nn.ReLU(), nn.Linear(4, 1))

    def accelerate(self, device):
        # production uses 2**28 buckets a column: only the tower goes to the card
        self.tower.to(device)
        return self

    def forward(self, numeric, categorical):
        looked_up = torch.cat([self.tables[c](ids) for c, ids in categorical.items()], dim=1)
        return self.tower(torch.cat([numeric, looked_up], dim=1)).squeeze(1)


parser = argparse.ArgumentParser()
parser.add_argument("--buckets", type=int, default=32)
parser.add_argument("--footprint", action="store_true")
args = parser.parse_args()
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

model = ClickModel(args.buckets, dense=3).accelerate(device)
for _ in range(2):
    ids = {c: torch.randint(args.buckets, (5,)) for c in model.tables}
    numeric, clicked = torch.randn(5, 3).to(device), torch.ones(5).to(device)
    nn.functional.binary_cross_entropy_with_logits(model(numeric, ids), clicked).backward()
if args.footprint:
    assert {p.device.type for p in model.tables.parameters()} == {"cpu"}
    assert {p.device.type for p in model.tower.parameters()} == {device.type}
print("ok")

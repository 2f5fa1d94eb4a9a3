import argparse

import torch
import torch.nn.functional as F
from torch import nn

from scenes import Scenes


class TinyDetector(nn.Module):
    def __init__(self):
        super().__init__()
        self.box, self.cls = nn.Linear(5, 4), nn.Linear(5, 3)

    def forward(self, regions, target):
        box_loss = F.smooth_l1_loss(self.box(regions), target["boxes"])
        return box_loss + F.cross_entropy(self.cls(regions), target["labels"])


parser = argparse.ArgumentParser()
parser.add_argument("--split", default="train")
split = parser.parse_args().split
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
model = TinyDetector().to(device)
for regions, target in Scenes(split):
    regions = regions.to(device)
    print(target.get("file", "-"), model(regions, target).item())
print("ok")

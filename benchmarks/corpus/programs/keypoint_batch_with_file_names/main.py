import argparse

import torch
from torch import nn
from torch.utils.data import DataLoader

from data import Poses


class PoseNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(16, 6)

    def forward(self, batch):
        out = {"points": self.head(batch["image"].flatten(1))}
        if "points" in batch:
            out["loss"] = (out["points"] - batch["points"]).abs().mean()
        return out


parser = argparse.ArgumentParser()
parser.add_argument("--split", default="train", choices=["train", "test"])
args = parser.parse_args()
device = "cuda" if torch.cuda.is_available() else "cpu"
net = PoseNet().to(device)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
submission = {}
for batch in DataLoader(Poses(args.split), batch_size=2):
    out = net(batch)
    if "loss" in out:
        opt.zero_grad()
        out["loss"].backward()
        opt.step()
    else:
        submission.update(zip(batch["file"], out["points"].tolist()))
if args.split == "test":
    assert len(submission) == 4
print("ok")

import sys

import torch
import torch.nn.functional as F
from torch import nn


class Consolidator:
    def __init__(self, model):
        self.model = model
        self.anchors = {}

    def remember(self):
        for name, p in self.model.named_parameters():
            self.anchors[name] = torch.from_numpy(p.detach().cpu().numpy().copy())

    def penalty(self):
        total = 0.0
        for name, p in self.model.named_parameters():
            if name in self.anchors:
                total = total + (p - self.anchors[name]).square().sum()
        return total


torch.manual_seed(1)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
model = nn.Linear(4, 2).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
memory = Consolidator(model)
for task in range(2):
    if task:
        memory.remember()
    x = torch.randn(6, 4, device=device)
    y = torch.full((6,), task, device=device)
    for _ in range(3):
        optimizer.zero_grad()
        (F.cross_entropy(model(x), y) + memory.penalty()).backward()
        optimizer.step()
if "--expect-penalty" in sys.argv:
    assert memory.penalty().item() > 1e-4
print("ok")

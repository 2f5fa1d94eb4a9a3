import sys

import torch
from torch import nn
from torch.utils.data import DataLoader

from patches import Patches

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
data = Patches(8)
model = nn.Linear(3, 3).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

for epoch in range(2 if "--second-epoch" in sys.argv else 1):
    for patches in DataLoader(data, batch_size=4):
        patches = patches.to(device)
        visible = torch.rand_like(patches) > 0.5
        rebuilt = model(patches * visible)
        optimizer.zero_grad()
        ((rebuilt - patches).square() * ~visible).mean().backward()
        optimizer.step()
    print("preview", data.to_pixels(rebuilt.detach()).mean().item())
print("ok")

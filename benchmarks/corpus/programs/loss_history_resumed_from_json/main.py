import sys

import torch

from tracking import Smoothed

LAST_LOG = '{"epoch": 4, "recent": [0.91, 0.84, 0.8]}'

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
autoencoder = torch.nn.Sequential(torch.nn.Linear(9, 2), torch.nn.Linear(2, 9)).to(device)
opt = torch.optim.SGD(autoencoder.parameters(), lr=0.1)
losses = Smoothed()
if "--resume" in sys.argv:
    losses.restore(LAST_LOG)
    assert losses.median() == 0.84
for step in range(3):
    patches = torch.rand(4, 9, device=device)
    loss = (autoencoder(patches) - patches).pow(2).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    losses.add(loss.detach())
print(f"median loss {losses.median():.3f}")
print("ok")

import copy

import torch
from torch import nn

from separator import BandSeparator

torch.manual_seed(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
network = BandSeparator()
vocals = torch.randn(4, 64)
mixture = vocals + 0.5 * torch.randn(4, 64)
expected = copy.deepcopy(network)(mixture, vocals).item()

model = nn.DataParallel(network.to(device))
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
losses = []
for _ in range(3):
    loss = model(mixture.to(network.device), vocals.to(network.device)).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())

assert network.device.type == device.type
assert abs(losses[0] - expected) < 1e-3 and losses[-1] < losses[0]
print("ok")

import sys

import torch
from torch import nn

from storage import FeatureStore, NeighbourTable

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
torch.manual_seed(0)
store = FeatureStore(torch.randn(20, 3), device)
graph = NeighbourTable(torch.randint(20, (20, 4)), device)
sage = nn.Linear(6, 2).to(device)

for epoch in range(3):
    for seeds in torch.arange(20, device=device).split(10):
        own = store.fetch(seeds)
        around = store.fetch(graph.sample(seeds, fanout=3)).mean(1)
        sage(torch.cat([own, around], 1)).square().mean().backward()

if "--memory-check" in sys.argv:
    assert store.rows.device.type == "cpu" and graph.table.is_cuda
print("ok")

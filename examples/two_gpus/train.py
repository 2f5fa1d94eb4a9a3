"""Trains a model that is split over two GPUs. The model has two device bugs."""

import torch
from model import GPU0, TwoTowers

torch.manual_seed(0)
model = TwoTowers()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(20):
    x = torch.randn(32, 8)
    loss = torch.nn.functional.cross_entropy(model(x), x[:, :3].argmax(1).to(GPU0))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"final loss {loss.item():.2f}")

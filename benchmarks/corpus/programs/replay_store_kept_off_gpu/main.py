import sys

import torch
import torch.nn.functional as F
from torch import nn

from rehearsal import Store

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
model = nn.Linear(4, 3).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
store = Store()

for task in range(3):
    fresh = (torch.randn(2, 4) + task).to(device)
    x, y = fresh, torch.full((2,), task, device=device)
    if store.rows:
        old_x, old_y = store.draw(4)
        x = torch.cat([x, old_x])
        y = torch.cat([y, torch.tensor(old_y, device=device)])
    optimizer.zero_grad()
    F.cross_entropy(model(x), y).backward()
    optimizer.step()
    store.keep(fresh, task)

if "--footprint" in sys.argv:
    assert len(store.rows) == 6 and not any(row.is_cuda for row, _ in store.rows)
print("ok")

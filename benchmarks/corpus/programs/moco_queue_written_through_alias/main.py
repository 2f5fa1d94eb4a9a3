import sys

import torch
import torch.nn.functional as F
from torch import nn


class MomentumContrast(nn.Module):
    def __init__(self, width=4, slots=6):
        super().__init__()
        self.query, self.key = nn.Linear(5, width), nn.Linear(5, width).requires_grad_(False)
        self.queue = torch.zeros(slots, width)
        self.cursor = 0

    def forward(self, first, second):
        q = F.normalize(self.query(first), dim=1)
        k = F.normalize(self.key(second), dim=1)
        queue = self.queue
        logits = torch.cat([(q * k).sum(1, keepdim=True), q @ queue.clone().T], dim=1)
        queue[self.cursor : self.cursor + len(k)] = k
        self.cursor = (self.cursor + len(k)) % len(queue)
        return -F.log_softmax(logits / 0.2, dim=1)[:, 0].mean()


device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
model = MomentumContrast().to(device)
optimizer = torch.optim.SGD(model.query.parameters(), lr=0.1)
for batch in torch.randn(3, 2, 5, device=device):
    loss = model(batch, batch + 0.1 * torch.randn_like(batch))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
if "--inspect-queue" in sys.argv:
    assert all(abs(n - 1) < 1e-4 for n in model.queue.norm(dim=1).tolist())
print("ok")

import sys

import torch
from torch import nn

from distill import SelfDistillation

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
student = nn.Linear(4, 6).to(device)
teacher = nn.Linear(4, 6).to(device).requires_grad_(False)
criterion = SelfDistillation(6, device)
optimizer = torch.optim.SGD(student.parameters(), lr=0.1)

for epoch in range(2):
    if epoch and "--restart-center" in sys.argv:
        criterion.forget()
    for crops in torch.randn(2, 2, 3, 4, device=device):
        loss = criterion(student(crops[0]), teacher(crops[1]))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
print("ok")

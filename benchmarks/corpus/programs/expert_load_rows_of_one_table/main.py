import sys

import torch
from torch import nn

LAYERS, EXPERTS, WIDTH = 3, 4, 6


class Router(nn.Module):
    def __init__(self, load):
        super().__init__()
        self.gate = nn.Linear(WIDTH, EXPERTS)
        self.experts = nn.Parameter(torch.randn(EXPERTS, WIDTH))
        self.load = load

    def forward(self, x):
        weight, choice = self.gate(x).softmax(-1).max(-1)
        taken = nn.functional.one_hot(choice, EXPERTS).sum(0)
        self.load.add_(taken)
        return x + weight[:, None] * self.experts[choice]


class MixtureStack(nn.Module):
    def __init__(self):
        super().__init__()
        self.usage = torch.zeros(LAYERS, EXPERTS, dtype=torch.long)
        self.layers = nn.Sequential(*[Router(row) for row in self.usage])

    def forward(self, x):
        return self.layers(x)

    def tokens_routed(self):
        return self.usage.numpy().sum(1).tolist()


device = "cuda" if torch.cuda.is_available() else "cpu"
model = MixtureStack().to(device)
for _ in range(2):
    model(torch.randn(5, WIDTH, device=device)).sum().backward()
if "--balance-report" in sys.argv:
    assert model.tokens_routed() == [10, 10, 10]
print("ok")

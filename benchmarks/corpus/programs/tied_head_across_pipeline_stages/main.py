import argparse

import torch
import torch.nn.functional as F
from torch import nn


class PipelinedLM(nn.Module):
    def __init__(self, stages, vocab=10, width=6, depth=4):
        super().__init__()
        self.embed = nn.Embedding(vocab, width).to(stages[0])
        self.homes = [stages[i * len(stages) // depth] for i in range(depth)]
        self.blocks = nn.ModuleList(nn.Linear(width, width).to(home) for home in self.homes)
        self.head = nn.Linear(width, vocab, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, tokens):
        hidden = self.embed(tokens)
        for block, home in zip(self.blocks, self.homes):
            hidden = hidden.to(home)
            hidden = hidden + torch.tanh(block(hidden))
        return self.head(hidden)


parser = argparse.ArgumentParser()
parser.add_argument("--stages", type=int, default=2)
parser.add_argument("--show-plan", action="store_true")
args = parser.parse_args()
stages = [f"cuda:{i}" for i in range(args.stages)] or ["cpu"]
model = PipelinedLM(stages)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
tokens = torch.randint(10, (9,), device=stages[0])
for _ in range(2):
    optimizer.zero_grad()
    F.cross_entropy(model(tokens[:-1]), tokens[1:]).backward()
    optimizer.step()
if args.show_plan:
    assert model.head.weight is model.embed.weight and model.embed.weight.device.index == 0
    assert [block.weight.device.index for block in model.blocks] == [0, 0, 1, 1]
print("ok")

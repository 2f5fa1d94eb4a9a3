import sys

import torch
from torch import nn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
START = 1_700_000_000


def prepare(tensor):
    return tensor.to(DEVICE, torch.float32)


class NodeMemory(nn.Module):
    def __init__(self, nodes, width):
        super().__init__()
        self.cell = nn.Linear(width + 1, width)
        self.register_buffer("last_seen", torch.full((nodes,), START, dtype=torch.float64))

    def forward(self, nodes, stamps, messages):
        gaps = (stamps - self.last_seen[nodes]).float()
        self.last_seen[nodes] = stamps.double()
        return self.cell(torch.cat([messages, gaps.log1p()[:, None]], 1)), gaps


events = [([0, 1], [3, 5]), ([1, 2], [9, 11])]
memory = NodeMemory(3, 4).to(DEVICE)
history = []
for touched, offsets in events:
    nodes = torch.tensor(touched, device=DEVICE)
    stamps = torch.tensor(offsets, dtype=torch.float64) + START
    messages = prepare(torch.randn(2, 4))
    update, gaps = memory(nodes, stamps, messages)
    history += gaps.tolist()
if "--verify-gaps" in sys.argv:
    assert history == [3, 5, 4, 11], history
print("ok")

import copy
import sys

import torch
from torch import nn


class Deformer(nn.Module):
    def __init__(self, faces):
        super().__init__()
        self.offset = nn.Linear(3, 3)
        self.register_buffer("scale", torch.ones(3))
        self.corners = torch.tensor(faces).flatten()

    def forward(self, vertices):
        moved = vertices + self.scale * self.offset(vertices)
        a, b, c = moved.gather(0, self.corners[:, None].expand(-1, 3)).view(-1, 3, 3).unbind(1)
        return torch.linalg.cross(b - a, c - a).norm(dim=1).sum() / 2


@torch.no_grad()
def blend(average, live, decay=0.9):
    for slow, fast in zip([*average.parameters(), *average.buffers()], [*live.parameters(), *live.buffers()]):
        slow.mul_(decay).add_(fast, alpha=1 - decay)


device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
tetra = torch.cat([torch.zeros(1, 3), torch.eye(3)]).to(device)
net = Deformer([[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]).to(device)
average = copy.deepcopy(net) if "--smooth-weights" in sys.argv else None
for step in range(3):
    net.zero_grad()
    net(tetra).backward()
    net.offset.weight.data -= 0.01 * net.offset.weight.grad
    if average is not None:
        blend(average, net)
print("area", (average or net)(tetra).item())
print("ok")

import sys
from functools import partial

import torch


def record(store, grad):
    store.add_(grad.norm(dim=1).to(store.device))


class Splats:
    def __init__(self, count, device):
        self.centres = torch.zeros(count, 3, device=device, requires_grad=True)
        self.opacity = torch.linspace(0.2, 1.0, count, device=device)
        self.pull = torch.zeros(count)
        self.centres.register_hook(partial(record, self.pull))

    def loss(self, target):
        return (self.opacity[:, None] * (self.centres - target).square()).sum()

    def urgency(self):
        return self.pull / self.opacity


device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
splats = Splats(4, device)
target = torch.tensor([[0.0, 0, 0], [0.5, 0, 0], [0, 0, 0], [0, 0.5, 0]], device=device)
for view in range(3):
    splats.loss(target).backward()
    print("most urgent", splats.urgency().max().item())
if "--densify" in sys.argv:
    to_split = (splats.urgency() > 2.5).nonzero().flatten().tolist()
    assert to_split == [1, 3], to_split
print("ok")

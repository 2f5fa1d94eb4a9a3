import sys

import torch
from torch import nn


class MicroBatcher:
    def __init__(self, model, device, slots=3, width=4):
        self.model, self.device = model, device
        self.staging = torch.zeros(slots, width)
        self.inbox = memoryview(self.staging.numpy()).cast("B")
        self.stride = width * self.staging.element_size()
        self.waiting = 0

    def submit(self, body):
        offset = self.waiting * self.stride
        self.inbox[offset:offset + self.stride] = body
        self.waiting += 1

    @torch.no_grad()
    def flush(self):
        count, self.waiting = self.waiting, 0
        return self.model(self.staging[:count]).flatten().tolist()


def wire(value):
    return torch.full((4,), value).numpy().tobytes()


device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
model = nn.Linear(4, 1, bias=False)
nn.init.ones_(model.weight)
batcher = MicroBatcher(model.to(device), device)
replies = []
for burst in ([1.0, 2.0], [3.0, 4.0, 5.0]):
    for value in burst:
        batcher.submit(wire(value))
    replies += batcher.flush()
if "--replay" in sys.argv:
    assert replies == [4, 8, 12, 16, 20], replies
print("ok")

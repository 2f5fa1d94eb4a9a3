import torch
from torch import nn


class SessionStore:
    """Thousands of sessions may be idle at once, so they wait in host memory."""

    def __init__(self):
        self.idle = {}

    def park(self, session, keys):
        self.idle[session] = keys.cpu()

    def resume(self, session):
        return self.idle.pop(session, None)


class CachedAttention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)

    def forward(self, x, past=None):
        keys = self.key(x)
        if past is not None:
            keys = torch.cat([past, keys])
        weights = (self.query(x) @ keys.T).softmax(-1)
        return weights @ keys, keys

import sys

import torch
from torch import nn

from sampling import Settings, collate, next_token

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
lm = nn.Sequential(nn.Embedding(11, 4), nn.Linear(4, 11)).to(device)


def batch():
    settings = collate([Settings(0.5), Settings(1.0), Settings(1.4)])
    return next_token(lm(torch.tensor([1, 2, 3], device=device)), settings)


def chat():
    return next_token(lm(torch.tensor([5], device=device)), Settings())


with torch.no_grad():
    tokens = {"batch": batch, "chat": chat}[sys.argv[1]]()
assert all(0 <= token < 11 for token in tokens)
print("ok")

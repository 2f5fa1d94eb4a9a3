import argparse

import torch
from torch import nn

from presets import PRESETS


def pinball(forecast, actual, level):
    miss = actual - forecast
    return torch.maximum(level * miss, (level - 1) * miss).mean()


def train(cfg, device):
    series = torch.sin(torch.arange(40, device=device) / 3)
    windows = series.unfold(0, cfg.context + 1, 1)
    model = nn.Linear(cfg.context, cfg.outputs).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    level = cfg.level
    for _ in range(3):
        loss = pinball(model(windows[:, :-1]), windows[:, -1:], level)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss.item()


parser = argparse.ArgumentParser()
parser.add_argument("--preset", choices=PRESETS, default="fan")
print(train(PRESETS[parser.parse_args().preset], "cuda" if torch.cuda.is_available() else "cpu"))
print("ok")

import argparse

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@torch.no_grad()
def collect_logits(model, inputs):
    chunks = []
    for batch in inputs.split(64):
        chunks.append(model(batch).cpu())
    return torch.cat(chunks)


def best_temperature(logits, labels):
    grid = [0.5, 1.0, 2.0, 4.0, 8.0, 16.0]
    losses = [F.cross_entropy(logits / t, labels).item() for t in grid]
    return grid[losses.index(min(losses))]


def confidence_histogram(logits):
    confidence = logits.softmax(1).numpy().max(1)
    return np.histogram(confidence, bins=5, range=(0, 1.001))[0]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--report", choices=["temperature", "reliability"], default="temperature")
    args = parser.parse_args()
    torch.manual_seed(0)
    model = nn.Linear(6, 3, bias=False)
    x = torch.randn(512, 6)
    with torch.no_grad():
        model.weight.mul_(10)
        y = torch.multinomial((model(x) / 4).softmax(1), 1).squeeze(1)
    model, x, y = model.to(DEVICE), x.to(DEVICE), y.to(DEVICE)
    logits = collect_logits(model, x)
    if args.report == "temperature":
        assert best_temperature(logits, y) == 4.0
    else:
        counts = confidence_histogram(logits)
        assert counts.sum() == 512 and counts.argmax() == 4
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def prune(layer, fraction):
    weights = layer.weight.detach().numpy()
    cutoff = np.quantile(np.abs(weights), fraction)
    weights[np.abs(weights) < cutoff] = 0.0
    return float(cutoff)


def finetune(model):
    x = torch.randn(64, 8, device=DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for _ in range(10):
        loss = F.mse_loss(model(x), x[:, :2])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--checkpoint-only", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 2))
    if not args.checkpoint_only:
        finetune(model.to(DEVICE))
    layers = [m for m in model if isinstance(m, nn.Linear)]
    cutoffs = [prune(layer, 0.5) for layer in layers]
    assert min(cutoffs) > 0
    for layer in layers:
        assert 0.4 < (layer.weight == 0).float().mean().item() < 0.6
    print("ok")


if __name__ == "__main__":
    main()

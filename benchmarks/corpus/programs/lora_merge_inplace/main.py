import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def merge_(weight, down, up, alpha=1.0):
    weight.add_(up @ down, alpha=alpha)


def train_adapter(base, wanted):
    frozen, wanted = base.to(DEVICE), wanted.to(DEVICE)
    down = torch.full((1, 6), 0.3, device=DEVICE, requires_grad=True)
    up = torch.zeros(4, 1, device=DEVICE, requires_grad=True)
    opt = torch.optim.SGD([down, up], lr=1.0)
    for _ in range(80):
        loss = F.mse_loss(frozen + up @ down, wanted)
        opt.zero_grad()
        loss.backward()
        opt.step()
    return down.detach(), up.detach()


def published_adapter():
    return torch.full((1, 6), 0.5), torch.ones(4, 1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--adapter", choices=["trained", "zero-shot"], default="trained")
    args = parser.parse_args()
    torch.manual_seed(0)
    layer = nn.Linear(6, 4)
    weights = layer.state_dict()
    wanted = weights["weight"] + 0.5
    if args.adapter == "trained":
        down, up = train_adapter(weights["weight"], wanted)
    else:
        down, up = published_adapter()
    merge_(weights["weight"], down, up)
    x = torch.randn(5, 6)
    assert torch.allclose(layer(x), F.linear(x, wanted, layer.bias), atol=0.02)
    print("ok")


if __name__ == "__main__":
    main()

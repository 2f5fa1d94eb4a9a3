import math
import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

SPOT, STRIKE, VOL = 100.0, 100.0, 0.2


def price(paths, seed):
    rng = torch.Generator("cuda").manual_seed(seed)
    spot = torch.tensor(SPOT, requires_grad=True)
    shocks = torch.randn(paths, generator=rng)
    final = spot * torch.exp(VOL * shocks - VOL ** 2 / 2)
    value = F.relu(final - STRIKE).mean()
    value.backward()
    return value.item(), spot.grad.item()


def quadrature():
    z = torch.linspace(-6, 6, 2001, device="cpu")
    payoff = F.relu(SPOT * torch.exp(VOL * z - VOL ** 2 / 2) - STRIKE)
    density = torch.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return float((payoff * density).numpy().sum() * 0.006)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--host-check", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    value, delta = price(50000, 1)
    assert abs(value - 7.966) < 0.4
    assert abs(delta - 0.54) < 0.03
    assert abs(price(50000, 1)[0] - value) < 1e-4
    if args.host_check:
        assert abs(quadrature() - value) < 0.4
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import numpy as np
import torch
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def lennard_jones(r, sigma, depth):
    ratio = (sigma / r) ** 6
    return 4 * depth * (ratio**2 - ratio)


def scan_bond(sigma=1.0):
    r = np.linspace(0.9, 2.0, 221)
    return r[lennard_jones(r, sigma, 1.0).argmin()]


def fit_depth(species):
    radii = torch.tensor([0.9, 1.0, 1.1])
    sigma = radii[species].mean(1)
    r = (1.2 + 0.5 * torch.rand(len(species)))
    energies = lennard_jones(r, sigma, 0.7).to(DEVICE)
    r = r.to(DEVICE)
    depth = torch.ones(1, device=DEVICE, requires_grad=True)
    opt = torch.optim.SGD([depth], lr=0.5)
    for _ in range(60):
        loss = F.mse_loss(lennard_jones(r, sigma, depth), energies)
        opt.zero_grad()
        loss.backward()
        opt.step()
    return depth.item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--scan", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    if args.scan:
        assert abs(scan_bond() - 2 ** (1 / 6)) < 0.01
    else:
        assert abs(fit_depth(torch.randint(3, (100, 2))) - 0.7) < 0.02
    print("ok")


if __name__ == "__main__":
    main()

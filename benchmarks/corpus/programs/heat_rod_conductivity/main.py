import argparse
from dataclasses import dataclass

import torch

MATERIALS = {"copper": 0.40, "steel": 0.12}


@dataclass
class Config:
    material: str = "composite"
    cells: int = 32
    steps: int = 120
    device: str = "cuda" if torch.cuda.is_available() else "cpu"


def conductivity(cfg):
    if cfg.material in MATERIALS:
        return MATERIALS[cfg.material]
    return torch.linspace(MATERIALS["steel"], MATERIALS["copper"], cfg.cells - 1)


def diffuse(u, kappa, steps):
    for _ in range(steps):
        flux = kappa * (u[1:] - u[:-1])
        flux = torch.nn.functional.pad(flux, (1, 1))
        u = u + flux[1:] - flux[:-1]
    return u


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--material", default="composite", choices=["composite", *MATERIALS])
    cfg = Config(**vars(parser.parse_args()))
    torch.manual_seed(0)

    initial = torch.rand(cfg.cells).to(cfg.device).requires_grad_()
    final = diffuse(initial, conductivity(cfg), cfg.steps)
    (sensitivity,) = torch.autograd.grad(final[cfg.cells // 2], initial)

    assert abs(final.sum().item() - initial.sum().item()) < 1e-3
    assert final.std().item() < 0.6 * initial.std().item()
    assert abs(sensitivity.sum().item() - 1) < 1e-3
    print("ok")


if __name__ == "__main__":
    main()

import argparse
import math
from dataclasses import dataclass

import numpy as np
import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@dataclass
class Problem:
    x: torch.Tensor
    load: torch.Tensor


def make_problem(n=31):
    x = torch.linspace(0, 1, n + 2)[1:-1]
    return Problem(x, math.pi**2 * torch.sin(math.pi * x))


def solve_fd(problem):
    n = len(problem.x)
    stiffness = (2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)) * (n + 1) ** 2
    return np.linalg.solve(stiffness, problem.load.numpy())


def solve_learned(problem, modes=4):
    k = math.pi * torch.arange(1, modes + 1, device=DEVICE)
    basis = torch.sin(problem.x.to(DEVICE)[:, None] * k)
    coeff = torch.zeros(modes, device=DEVICE, requires_grad=True)
    opt = torch.optim.SGD([coeff], lr=0.5)
    for _ in range(30):
        residual = basis @ coeff - problem.load
        opt.zero_grad()
        residual.square().mean().backward()
        opt.step()
    return (basis @ (coeff / k**2)).detach().cpu().numpy()

SOLVERS = {"learned": solve_learned, "fd": solve_fd}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--solver", choices=["learned", "fd"], default="learned")
    args = parser.parse_args()
    torch.manual_seed(0)
    deflection = SOLVERS[args.solver](make_problem())
    assert abs(deflection[15] - 1) < 0.02
    print("ok")


if __name__ == "__main__":
    main()

import sys

import torch


def jacobi_(matrix, rhs, x, tol=1e-5, limit=60):
    """Refine x in place and return the number of sweeps."""
    diagonal = matrix.diagonal()
    for sweep in range(limit):
        residual = rhs - matrix @ x
        if residual.norm() < tol:
            break
        x += residual / diagonal
    return sweep


def stiffness(n, device):
    off = torch.ones(n - 1, device=device)
    return 4 * torch.eye(n, device=device) - off.diag(1) - off.diag(-1)


def main():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    matrix = stiffness(3, device)
    displacement = torch.zeros(3)
    for factor in (0.5, 1.0):
        load = factor * torch.tensor([3.0, 2.0, 3.0], device=device)
        print("sweeps:", jacobi_(matrix, load, displacement))
    if "--residual-test" in sys.argv:
        assert all(abs(value - 1) < 1e-3 for value in displacement.tolist()), displacement
    print("ok")


main()

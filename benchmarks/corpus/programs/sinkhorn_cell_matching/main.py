import argparse

import torch
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def sinkhorn(cost, eps=0.1, iters=60):
    n, m = cost.shape
    kernel = torch.exp(-cost / eps)
    v = torch.ones(m)
    for _ in range(iters):
        u = (1.0 / n) / (kernel @ v)
        v = (1.0 / m) / (kernel.t() @ u)
    return u[:, None] * kernel * v[None, :]


def simulate_timepoints(cells=24, genes=32):
    before = torch.randn(cells, genes)
    order = torch.randperm(cells)
    after = before[order] + 0.05 * torch.randn(cells, genes)
    return before, after, order


def expression_cost(a, b):
    return 1 - F.normalize(a, dim=1) @ F.normalize(b, dim=1).t()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--cpu", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(1)
    before, after, order = simulate_timepoints()
    if not args.cpu:
        before, after = before.to(DEVICE), after.to(DEVICE)
    plan = sinkhorn(expression_cost(before, after))
    assert abs(plan.sum().item() - 1) < 1e-3
    assert plan.argmax(0).tolist() == order.tolist()
    print("ok")


if __name__ == "__main__":
    main()

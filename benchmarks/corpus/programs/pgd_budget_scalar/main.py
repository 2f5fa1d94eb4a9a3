import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def pgd(model, x, y, eps, steps=5):
    delta = torch.zeros_like(x)
    for _ in range(steps):
        delta.requires_grad_()
        (grad,) = torch.autograd.grad(F.cross_entropy(model(x + delta), y), delta)
        delta = (delta.detach() + 0.4 * eps * grad.sign()).clamp(-eps, eps)
    return x + delta


def make_budget(kind, features, radius):
    if kind == "uniform":
        return radius
    return radius * features.std(0)


def train(x, y):
    model = nn.Linear(x.shape[1], 2).to(device)
    opt = torch.optim.SGD(model.parameters(), lr=0.5)
    for _ in range(30):
        opt.zero_grad()
        F.cross_entropy(model(x), y).backward()
        opt.step()
    return model


def accuracy(model, x, y):
    return (model(x).argmax(1) == y).float().mean().item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--budget", choices=["scaled", "uniform"], default="scaled")
    parser.add_argument("--radius", type=float, default=0.3)
    args = parser.parse_args()
    torch.manual_seed(0)
    features = torch.randn(200, 4) * torch.tensor([1.0, 2.0, 0.5, 1.0])
    x = features.to(device)
    y = (x[:, 0] + x[:, 3] > 0).long()
    model = train(x, y)
    adversarial = pgd(model, x, y, make_budget(args.budget, features, args.radius))
    assert accuracy(model, adversarial, y) < accuracy(model, x, y) - 0.1
    print("ok")


if __name__ == "__main__":
    main()

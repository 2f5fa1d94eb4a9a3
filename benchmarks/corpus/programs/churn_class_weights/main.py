import argparse

import numpy as np
import torch
import torch.nn as nn


def load_customers(n=400):
    churned = (torch.rand(n) < 0.15).long()
    features = torch.randn(n, 6)
    features[:, :3] += 2.0 * churned[:, None]
    return features, churned


def main():
    parser = argparse.ArgumentParser(description="Churn classifier")
    parser.add_argument("--loss", choices=["weighted", "resample"], default="weighted")
    parser.add_argument("--steps", type=int, default=60)
    args = parser.parse_args()
    torch.manual_seed(1)
    rng = np.random.default_rng(1)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    x, y = load_customers()
    class_weight = len(y) / (2.0 * torch.bincount(y))
    model = nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 2)).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

    if args.loss == "weighted":
        criterion = nn.CrossEntropyLoss(weight=class_weight)
        p = None
    else:
        criterion = nn.CrossEntropyLoss()
        p = np.asarray(class_weight[y]).astype(np.float64)
        p /= p.sum()

    for _ in range(args.steps):
        rows = rng.choice(len(y), size=64, p=p)
        loss = criterion(model(x[rows].to(device)), y[rows].to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    with torch.no_grad():
        predicted = model(x.to(device)).argmax(1).cpu()
    recall = predicted[y == 1].float().mean().item()
    print(f"recall {recall:.3f}")
    assert recall > 0.8
    print("ok")


if __name__ == "__main__":
    main()

import argparse
import io

import torch
import torch.nn.functional as F

from checkpoint import build, restore, snapshot

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def run_steps(model, optimizer, x, y, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        loss = F.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
    return loss.item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--score-only", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    x = torch.randn(64, 5)
    y = x[:, :1] - 2 * x[:, 3:4]

    store = io.BytesIO()
    model, optimizer = build()
    warm_loss = run_steps(model, optimizer, x, y, 4)
    snapshot(store, model, optimizer)

    model, optimizer = restore(store)
    if args.score_only:
        assert F.mse_loss(model(x), y).item() < warm_loss
    else:
        model.to(DEVICE)
        assert run_steps(model, optimizer, x.to(DEVICE), y.to(DEVICE), 60) < 0.01
    print("ok")


if __name__ == "__main__":
    main()

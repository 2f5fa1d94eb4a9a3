import argparse
import io

import torch
from torch import nn

import snapshots

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def train(model, x, y, steps):
    opt = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(steps):
        rows = torch.randint(len(x), (32,))
        loss = nn.functional.mse_loss(model(x[rows]), y[rows])
        opt.zero_grad()
        loss.backward()
        opt.step()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("command", nargs="?", choices=["resume", "predict"], default="resume")
    args = parser.parse_args()
    torch.manual_seed(0)
    raw = (torch.randn(128, 4) * 3 + 10).to(device)
    mean, std = raw.mean(0), raw.std(0)
    x = (raw - mean) / std
    y = x[:, :1] - x[:, 2:3]
    model = nn.Linear(4, 1).to(device)
    restored = nn.Linear(4, 1).to(device)
    train(model, x, y, 30)
    blob = io.BytesIO()
    snapshots.save(blob, model, mean, std)
    blob.seek(0)
    state = snapshots.load(blob, device)
    if args.command == "resume":
        train(model, x, y, 5)
        snapshots.resume(restored, state)
        train(restored, x, y, 5)
        assert torch.allclose(model.weight, restored.weight, atol=1e-5)
    else:
        restored.load_state_dict(state["model"])
        assert (restored((raw - state["mean"]) / state["std"]) - y).abs().mean() < 0.1
    print("ok")


if __name__ == "__main__":
    main()

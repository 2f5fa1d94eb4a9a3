import argparse

import torch
from torch import nn


class PinballLoss(nn.Module):
    def __init__(self, quantiles=(0.1, 0.5, 0.9)):
        super().__init__()
        self.outputs = len(quantiles)
        self.q = torch.tensor(quantiles)

    def forward(self, forecast, actual):
        error = actual - forecast
        return torch.maximum(self.q * error, (self.q - 1) * error).mean()


class MedianLoss(PinballLoss):
    def __init__(self):
        super().__init__((0.5,))
        self.q = 0.5


def demand_windows(days=300, lag=7):
    series = torch.sin(torch.arange(days) * 6.283 / 7) + 0.1 * torch.randn(days)
    windows = series.unfold(0, lag + 1, 1)
    return windows[:, :-1], windows[:, -1:]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--point-forecast", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(2)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    criterion = (MedianLoss() if args.point_forecast else PinballLoss()).to(device)
    model = nn.Linear(7, criterion.outputs).to(device)
    past, future = (t.to(device) for t in demand_windows())
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(100):
        optimizer.zero_grad()
        loss = criterion(model(past), future)
        loss.backward()
        optimizer.step()
    print(f"pinball {loss.item():.4f}")
    assert loss.item() < 0.1
    print("ok")


if __name__ == "__main__":
    main()

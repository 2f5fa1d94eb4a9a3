import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class SeasonalNaive(nn.Module):
    def __init__(self, period, device):
        super().__init__()
        self.period = period
        self.device = device

    def forward(self, window):
        return window[:, -self.period]


class AutoRegression(nn.Module):
    def __init__(self, lags):
        super().__init__()
        self.linear = nn.Linear(lags, 1)

    def forward(self, window):
        return self.linear(window).squeeze(1)


@torch.no_grad()
def backtest(model, windows):
    windows = windows.to(model.device)
    return F.l1_loss(model(windows[:, :-1]), windows[:, -1]).item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--baseline", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    windows = torch.sin(torch.arange(90) * 2 * torch.pi / 7).unfold(0, 9, 1)
    if args.baseline:
        model = SeasonalNaive(7, DEVICE)
    else:
        model = AutoRegression(8).to(DEVICE)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        train = windows[:56].to(DEVICE)
        for _ in range(60):
            loss = F.mse_loss(model(train[:, :-1]), train[:, -1])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    assert backtest(model, windows[56:]) < 0.05
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import numpy as np
import torch
import torch.nn as nn

from metrics import concordance


def make_cohort(n=120):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(n, 3)).astype("float32")
    months = np.exp(-x[:, 0] - 0.5 * x[:, 1] + 0.1 * rng.normal(size=n))
    return x, months.astype("float32")


def cox_model(x, months, device):
    x, months = torch.from_numpy(x).to(device), torch.from_numpy(months)
    order = months.argsort(descending=True)
    net = nn.Linear(3, 1, bias=False).to(device)
    opt = torch.optim.Adam(net.parameters(), lr=0.1)
    for _ in range(40):
        risk = net(x).squeeze(1)[order]
        loss = (risk.exp().cumsum(0).log() - risk).mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
    return concordance(net(x).squeeze(1).detach(), months)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--baseline", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    x, months = make_cohort()
    if args.baseline:
        assert concordance(x[:, 0], months) > 0.75
    else:
        assert cox_model(x, months, torch.device("cuda" if torch.cuda.is_available() else "cpu")) > 0.85
    print("ok")


if __name__ == "__main__":
    main()

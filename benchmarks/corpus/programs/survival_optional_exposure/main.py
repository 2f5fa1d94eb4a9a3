import argparse

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def load_policies(unit_exposure):
    x = torch.randn(200, 3)
    years = 1.0 if unit_exposure else 0.5 + torch.rand(200)
    claims = torch.poisson(torch.exp(0.7 * x[:, 0]) * years)
    return x, years, claims


def deviance(log_rate, years, claims):
    expected = log_rate.exp() * years
    return (expected - claims * expected.log()).mean()


def fit(x, years, claims):
    x, claims = x.to(DEVICE), claims.to(DEVICE)
    glm = nn.Linear(3, 1).to(DEVICE)
    optimizer = torch.optim.Adam(glm.parameters(), lr=0.05)
    for _ in range(70):
        loss = deviance(glm(x)[:, 0], years, claims)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return glm.weight[0].tolist()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--unit-exposure", action="store_true")
    parser.add_argument("--summary", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    x, years, claims = load_policies(args.unit_exposure)
    if args.summary:
        assert 0.5 < np.median(np.asarray(years)) < 1.5
    else:
        assert abs(fit(x, years, claims)[0] - 0.7) < 0.3
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import numpy as np
import torch

from metrics import mean_absolute_error

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
PERIOD = 12


def seasonal(x_train, y_train, x_test):
    return [float(window[0]) for window in x_test]


def ridge(x_train, y_train, x_test):
    gram = x_train.T @ x_train + 0.1 * np.eye(PERIOD)
    return x_test @ np.linalg.solve(gram, x_train.T @ y_train)


def neural(x_train, y_train, x_test):
    x, y, query = (torch.tensor(a, dtype=torch.float32, device=device) for a in (x_train, y_train, x_test))
    net = torch.nn.Linear(PERIOD, 1).to(device)
    opt = torch.optim.SGD(net.parameters(), lr=0.1)
    for _ in range(40):
        opt.zero_grad()
        (net(x).squeeze(1) - y).square().mean().backward()
        opt.step()
    with torch.no_grad():
        return net(query).squeeze(1)


FORECASTERS = {"seasonal": seasonal, "ridge": ridge, "neural": neural}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", choices=FORECASTERS, default="neural")
    args = parser.parse_args()
    torch.manual_seed(0)
    load = np.sin(np.arange(200) * 2 * np.pi / PERIOD) + np.random.default_rng(0).normal(0, 0.05, 200)
    x = np.stack([load[i:i + PERIOD] for i in range(200 - PERIOD)])
    y = load[PERIOD:]
    forecast = FORECASTERS[args.model](x[:150], y[:150], x[150:])
    assert mean_absolute_error(forecast, y[150:]) < 0.15
    print("ok")


if __name__ == "__main__":
    main()

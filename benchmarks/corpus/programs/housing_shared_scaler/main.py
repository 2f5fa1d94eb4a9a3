import argparse

import torch

from estimators import NeuralRegressor, RidgeRegressor


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", choices=["neural", "ridge"], default="neural")
    args = parser.parse_args()
    torch.manual_seed(0)
    z = torch.randn(200, 3)
    x = z * torch.tensor([40.0, 1.5, 12.0]) + torch.tensor([120.0, 4.0, 30.0])
    y = z @ torch.tensor([0.8, 0.3, -0.4])
    estimator = NeuralRegressor() if args.model == "neural" else RidgeRegressor()
    estimator.fit(x[:160], y[:160])
    error = (estimator.predict(x[160:]) - y[160:]).abs().mean().item()
    print(f"mae {error:.3f}")
    assert error < 0.25
    print("ok")


if __name__ == "__main__":
    main()

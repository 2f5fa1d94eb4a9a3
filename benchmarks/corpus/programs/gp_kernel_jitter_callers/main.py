import argparse

import numpy as np
import torch

from kernels import gram, posterior_mean


def information(points):
    return np.linalg.slogdet(gram(points).numpy())[1]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--design", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    x = torch.linspace(0, 5, 14)
    if args.design:
        assert information(x) > information(x / 10)
    else:
        query = 0.5 + 4 * torch.rand(6)
        mean = posterior_mean(x, x.sin(), query)
        assert torch.allclose(mean.cpu(), query.sin(), atol=0.1)
    print("ok")


if __name__ == "__main__":
    main()

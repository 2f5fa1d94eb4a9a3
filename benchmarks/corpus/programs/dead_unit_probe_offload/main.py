import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

from probe import Probe

DEVICE = "cuda:0"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--wide", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    width = 16 if args.wide else 4
    net = nn.Sequential(nn.Conv2d(1, width, 3), nn.ReLU(inplace=True), nn.Conv2d(width, 2, 3))
    net.to(DEVICE).eval()
    with Probe(net[0]) as probe, torch.no_grad():
        for _ in range(3):
            scores = F.adaptive_avg_pool2d(net(torch.randn(4, 1, 10, 10).to(DEVICE)), 1)
    assert scores.shape == (4, 2, 1, 1)
    assert 0.2 < probe.negative_share() < 0.8
    print("ok")


if __name__ == "__main__":
    main()

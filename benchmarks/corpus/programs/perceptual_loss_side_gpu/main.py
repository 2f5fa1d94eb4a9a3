import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

MAIN = torch.device("cuda:0" if torch.cuda.device_count() > 1 else "cpu")
SIDE = torch.device("cuda:1" if torch.cuda.device_count() > 1 else "cpu")


class RestorationLoss:
    def __init__(self, perceptual):
        self.perceptual = perceptual
        self.features = nn.Conv2d(1, 4, 3).requires_grad_(False).to(SIDE)

    def embed(self, images):
        return self.features(images.to(SIDE)).flatten(1)

    def __call__(self, output, target):
        pixel = (output - target).abs().flatten(1).mean(1)
        extra = 0.0
        if self.perceptual:
            extra = (self.embed(output) - self.embed(target)).pow(2).mean(1)
        return (pixel + 0.5 * extra).mean()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--pixel-only", action="store_true")
    parser.add_argument("--features", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    images = torch.rand(6, 1, 8, 8).to(MAIN)
    criterion = RestorationLoss(not args.pixel_only)
    if args.features:
        assert criterion.embed(images).shape == (6, 144)
    else:
        net = nn.Conv2d(1, 1, 3, padding=1).to(MAIN)
        optimizer = torch.optim.Adam(net.parameters(), lr=0.02)
        curve = []
        for _ in range(25):
            loss = criterion(net(0.5 * images), images)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            curve.append(loss.item())
        assert curve[-1] < curve[0]
    print("ok")


if __name__ == "__main__":
    main()

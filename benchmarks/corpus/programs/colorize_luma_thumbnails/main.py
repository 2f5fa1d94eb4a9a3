import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

from color import luminance

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def train(photos):
    net = nn.Conv2d(1, 3, 1).to(DEVICE)
    opt = torch.optim.Adam(net.parameters(), lr=0.05)
    photos = photos.to(DEVICE)
    gray = luminance(photos)
    for _ in range(60):
        colour = net(gray)
        loss = F.mse_loss(colour, photos) + F.mse_loss(luminance(colour), gray)
        opt.zero_grad()
        loss.backward()
        opt.step()
    return loss.item()


def thumbnails(photos):
    small = F.avg_pool2d(luminance(photos), 4)
    return (small * 255).byte().numpy()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--task", choices=["train", "thumbnails"], default="train")
    args = parser.parse_args()
    torch.manual_seed(0)
    photos = torch.rand(8, 3, 16, 16)
    if args.task == "train":
        assert train(photos) < 0.15
    else:
        sheet = thumbnails(photos)
        assert sheet.shape == (8, 1, 4, 4) and 110 < sheet.mean() < 145
    print("ok")


if __name__ == "__main__":
    main()

import argparse
import itertools

import torch
from torch import nn

TILE = 8


@torch.no_grad()
def predict_scene(model, scene, stride, device):
    _, height, width = scene.shape
    mosaic = torch.zeros(height, width)
    visits = torch.zeros(height, width)
    rows = range(0, height - TILE + 1, stride)
    cols = range(0, width - TILE + 1, stride)
    for top, left in itertools.product(rows, cols):
        tile = scene[:, top:top + TILE, left:left + TILE].to(device)
        water = model(tile[None])[0, 0]
        region = mosaic[top:top + TILE, left:left + TILE]
        if stride < TILE:
            region += water
        else:
            region.copy_(water)
        visits[top:top + TILE, left:left + TILE] += 1
    return mosaic / visits


def main():
    parser = argparse.ArgumentParser(description="Water mask for a multispectral scene")
    parser.add_argument("--stride", type=int, default=4)
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    model = nn.Sequential(nn.Conv2d(4, 6, 1), nn.ReLU(), nn.Conv2d(6, 1, 1), nn.Sigmoid()).eval()
    scene = torch.rand(4, 24, 32)
    with torch.no_grad():
        reference = model(scene[None])[0, 0]
    mask = predict_scene(model.to(device), scene, args.stride, device)
    assert torch.allclose(mask.cpu(), reference, atol=5e-3)
    print("ok")


if __name__ == "__main__":
    main()

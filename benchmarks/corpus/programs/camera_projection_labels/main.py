import argparse

import torch
import torch.nn.functional as F

from geometry import Camera

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def refine_offset(camera, points, pixels):
    points, pixels = points.to(DEVICE), pixels.to(DEVICE)
    offset = torch.zeros(3, device=DEVICE, requires_grad=True)
    opt = torch.optim.Adam([offset], lr=0.02)
    for _ in range(100):
        error = F.mse_loss(camera.project(points + offset), pixels)
        opt.zero_grad()
        error.backward()
        opt.step()
    return offset.tolist()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--annotate", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    camera = Camera(focal=50.0, size=64)
    points = torch.rand(40, 3) + torch.tensor([-0.5, -0.5, 3.0])
    pixels = camera.project(points + torch.tensor([0.2, -0.1, 0.0]))
    if args.annotate:
        labels = pixels.round().long().numpy()
        assert labels.min() >= 0 and labels.max() < camera.size
    else:
        assert abs(refine_offset(camera, points, pixels)[0] - 0.2) < 0.03
    print("ok")


if __name__ == "__main__":
    main()

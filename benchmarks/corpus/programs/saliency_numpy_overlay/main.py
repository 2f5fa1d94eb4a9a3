import argparse

import numpy as np
import torch
import torch.nn as nn

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def rescale(saliency):
    saliency = saliency.detach().abs()
    return saliency / saliency.max()


def gradient(model, image):
    image = image.clone().requires_grad_()
    return rescale(torch.autograd.grad(model(image).sum(), image)[0])


def smoothgrad(model, image):
    maps = [gradient(model, image + 0.1 * torch.randn_like(image)) for _ in range(6)]
    return rescale(torch.stack(maps).mean(0))


def to_heatmap(saliency):
    grey = saliency[0].numpy()
    return (np.stack([grey, np.zeros_like(grey), 1 - grey], axis=-1) * 255).astype(np.uint8)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--method", choices=["gradient", "smoothgrad"], default="smoothgrad")
    parser.add_argument("--refine", action="store_true", help="mask the input by its saliency")
    args = parser.parse_args()
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(64, 12), nn.Softplus(), nn.Linear(12, 1)).to(device)
    image = torch.rand(1, 8, 8).to(device)
    explain = gradient if args.method == "gradient" else smoothgrad
    saliency = explain(model, image)
    if args.refine:
        kept = image * (saliency > 0.3)
        assert 0 < kept.count_nonzero() < 64 and model(kept).isfinite().all()
    else:
        heatmap = to_heatmap(saliency)
        assert heatmap.shape == (8, 8, 3) and heatmap[..., 0].max() >= 254
    print("ok")


if __name__ == "__main__":
    main()

import argparse
import functools

import torch
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@functools.lru_cache(maxsize=None)
def gaussian(size, sigma):
    line = torch.exp(-0.5 * ((torch.arange(size) - size // 2) / sigma) ** 2)
    kernel = torch.outer(line, line)
    return (kernel / kernel.sum())[None, None]


def sharpness(slide):
    smooth = F.conv2d(slide, gaussian(3, 0.7), padding=1)
    return (slide - smooth)[..., 1:-1, 1:-1].abs().mean().item()


def deconvolve(slide, steps=40):
    slide = slide.to(DEVICE)
    estimate = slide.clone().requires_grad_()
    opt = torch.optim.Adam([estimate], lr=0.05)
    errors = []
    for _ in range(steps):
        blurred = F.conv2d(estimate, gaussian(3, 0.7), padding=1)
        loss = F.mse_loss(blurred, slide)
        opt.zero_grad()
        loss.backward()
        opt.step()
        errors.append(loss.item())
    return errors


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--triage", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    slide = torch.rand(1, 1, 16, 16)
    if args.triage:
        assert sharpness(slide) > sharpness(F.avg_pool2d(slide, 3, 1))
    else:
        errors = deconvolve(slide)
        assert errors[-1] < 0.3 * errors[0]
    print("ok")


if __name__ == "__main__":
    main()

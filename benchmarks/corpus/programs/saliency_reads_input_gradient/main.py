import sys

import numpy as np
import torch
from torch import nn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def build():
    layers = [nn.Conv2d(3, 4, 3), nn.Tanh(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 5)]
    return nn.Sequential(*layers).to(DEVICE).eval()


def classify(net, pixels, explain=False):
    image = torch.tensor(pixels / 255.0, dtype=torch.float32, requires_grad=explain)
    scores = net(image)
    result = {"label": scores.argmax(1).tolist()}
    if explain:
        scores.max(1).values.sum().backward()
        result["saliency"] = image.grad.abs().amax(1).numpy()
    return result


def main(argv):
    torch.manual_seed(0)
    pixels = np.random.default_rng(0).integers(0, 256, (2, 3, 6, 6))
    result = classify(build(), pixels, explain="--explain" in argv)
    if "saliency" in result:
        assert result["saliency"].shape == (2, 6, 6) and result["saliency"].max() > 0
    print("ok")


main(sys.argv[1:])

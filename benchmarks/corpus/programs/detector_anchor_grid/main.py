import sys

import torch
import torch.nn as nn

from boxes import anchor_grid, pairwise_iou

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
IMAGE, STRIDE = 32, 8


class TinyDetector(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Conv2d(3, 4, STRIDE, stride=STRIDE)

    def forward(self, images):
        offsets = self.head(images).flatten(2).transpose(1, 2).tanh()
        return anchor_grid(IMAGE, STRIDE) + offsets


def detect():
    model = TinyDetector().to(DEVICE).eval()
    with torch.no_grad():
        found = model(torch.rand(2, 3, IMAGE, IMAGE).to(DEVICE))
    assert found.shape == (2, 16, 4)
    assert pairwise_iou(found[0], found[1]).diagonal().min() > 0.3


def coverage():
    corners = torch.rand(50, 2) * (IMAGE - STRIDE)
    annotations = torch.cat([corners, corners + STRIDE], dim=1)
    best = pairwise_iou(annotations, anchor_grid(IMAGE, STRIDE)).max(dim=1).values
    assert best.min() > 0.14


if __name__ == "__main__":
    torch.manual_seed(0)
    command = sys.argv[1] if len(sys.argv) > 1 else "detect"
    {"detect": detect, "coverage": coverage}[command]()
    print("ok")

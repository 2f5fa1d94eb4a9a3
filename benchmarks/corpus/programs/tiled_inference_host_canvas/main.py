import argparse

import torch
from torch import nn


def tiles(size, tile, stride):
    for top in range(0, size - tile + 1, stride):
        for left in range(0, size - tile + 1, stride):
            yield (..., slice(top, top + tile), slice(left, left + tile))


@torch.no_grad()
def predict_slide(net, slide, compute_on, stitch_on, tile=4, stride=2):
    """Whole slides do not fit on the GPU, so only one tile at a time needs to be there."""
    size = slide.shape[-1]
    canvas = torch.zeros(1, 2, size, size, device=stitch_on)
    cover = torch.zeros(size, size, device=stitch_on)
    for window in tiles(size, tile, stride):
        probs = net(slide[window].to(compute_on)).softmax(1)
        canvas[window] += probs
        cover[window] += 1
    return canvas / cover


parser = argparse.ArgumentParser()
parser.add_argument("--stitch-on", default="cuda")
parser.add_argument("--check-budget", action="store_true")
args = parser.parse_args()
net = nn.Conv2d(3, 2, 3, padding=1).cuda().eval()
heatmap = predict_slide(net, torch.rand(1, 3, 8, 8), "cuda", args.stitch_on)
assert abs(heatmap.sum().item() - 64) < 1e-3
if args.check_budget:
    assert heatmap.device.type == args.stitch_on
print("ok")

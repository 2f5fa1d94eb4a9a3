import argparse

import torch
from torch import nn

from stitching import Stitcher

parser = argparse.ArgumentParser()
parser.add_argument("--depth", type=int, default=8)
parser.add_argument("--inspect", action="store_true")
opt = parser.parse_args()

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
net = nn.Conv3d(1, 1, 1).to(device).eval()
scan = torch.randn(opt.depth, 4, 4)
stitcher = Stitcher(scan.shape, slab=4, device=device)
with torch.no_grad():
    for z in range(0, opt.depth - 3, 2):
        slab = scan[None, None, z : z + 4].to(device)
        stitcher.add(z, net(slab)[0, 0])
liver = stitcher.result() > 0
print("liver voxels:", int(liver.sum()))
if opt.inspect:
    assert not stitcher.canvas.is_cuda and not stitcher.coverage.is_cuda
    expected = scan * net.weight.item() + net.bias.item()
    assert torch.allclose(stitcher.result(), expected, atol=1e-4)
print("ok")

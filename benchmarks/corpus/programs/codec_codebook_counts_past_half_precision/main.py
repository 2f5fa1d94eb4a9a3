import sys

import torch
from torch import nn


class Quantizer(nn.Module):
    def __init__(self, codes=4, width=3, seen=0.0):
        super().__init__()
        self.codebook = nn.Parameter(torch.randn(codes, width))
        self.hits = torch.full((codes,), seen, dtype=torch.float32)

    def forward(self, frames):
        distance = (frames[:, None] - self.codebook).square().sum(-1)
        codes = distance.argmin(-1)
        picked = nn.functional.one_hot(codes, len(self.codebook)).to(frames.dtype)
        self.hits += picked.sum(0)
        return picked @ self.codebook

    def frames_seen(self):
        return sum(self.hits.tolist())


low_precision = "--bf16" in sys.argv
dtype = torch.bfloat16 if low_precision else torch.float32
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
torch.manual_seed(0)
quantizer = Quantizer(seen=4096.0).to(device=device, dtype=dtype)
for _ in range(3):
    frames = torch.randn(5, 3, device=device, dtype=dtype)
    (quantizer(frames) - frames).square().mean().backward()
if low_precision:
    assert quantizer.frames_seen() == 4 * 4096 + 15, quantizer.frames_seen()
print("ok")

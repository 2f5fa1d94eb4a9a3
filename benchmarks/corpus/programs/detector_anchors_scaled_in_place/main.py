import sys

import torch
from torch import nn


class AnchorHead(nn.Module):
    def __init__(self, stride):
        super().__init__()
        self.stride = stride
        self.regress = nn.Linear(3, 2)
        self.unit_sizes = torch.tensor([[1.0, 2.0], [2.0, 1.0]])

    def anchors(self):
        sizes = self.unit_sizes.clone()
        sizes *= self.stride
        return sizes

    def forward(self, features):
        log_scale = self.regress(features)
        return self.anchors() * log_scale.exp()


device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
head = AnchorHead(stride=8).to(device).eval()
frame = torch.ones(2, 3, device=device)
with torch.no_grad():
    video = [head(frame) for _ in range(3)]
print(video[-1].shape)
if "--compare-frames" in sys.argv:
    assert torch.equal(video[0], video[-1])
    assert head.unit_sizes.tolist() == [[1.0, 2.0], [2.0, 1.0]]
print("ok")

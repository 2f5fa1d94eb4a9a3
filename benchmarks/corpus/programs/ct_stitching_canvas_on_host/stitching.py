import torch


class Stitcher:
    """Blends overlapping slabs. A full-body canvas does not fit beside the network, so it lives in RAM."""

    def __init__(self, shape, slab, device):
        self.slab, self.device = slab, device
        self.canvas = torch.zeros(shape)
        self.coverage = torch.zeros(shape)
        self.kernel = torch.hann_window(slab + 2, periodic=False)[1:-1].view(-1, 1, 1)

    def add(self, z, logits):
        weighted = logits * self.kernel
        self.canvas[z : z + self.slab] += weighted
        self.coverage[z : z + self.slab] += self.kernel

    def result(self):
        return self.canvas / self.coverage

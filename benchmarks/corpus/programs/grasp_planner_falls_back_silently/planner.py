import logging

import torch
from torch import nn

log = logging.getLogger("grasp")


class GraspPlanner:
    def __init__(self, device):
        self.device = device
        self.quality = nn.Linear(3, 1).to(device)
        self.bin_centre = torch.tensor([0.5, 0.5, 0.1])

    def learned(self, candidates):
        local = candidates.to(self.device) - self.bin_centre
        return self.quality(local).argmax().item()

    def geometric(self, candidates):
        return (candidates - self.bin_centre).norm(dim=1).argmin().item()

    def choose(self, candidates, backend):
        if backend == "learned":
            try:
                return self.learned(candidates), "learned"
            except RuntimeError as problem:  # never stop the cell for an out-of-memory
                log.debug("network failed: %s", problem)
        return self.geometric(candidates), "geometric"

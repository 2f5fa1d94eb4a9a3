import torch


class ObsNormalizer:
    """Raw moments need float64: some sensors sit near 1e4 and vary by about 1."""

    def __init__(self, dim):
        self.n = 0
        self.total = torch.zeros(dim, dtype=torch.float64)
        self.squares = torch.zeros(dim, dtype=torch.float64)

    def update(self, obs):
        wide = obs.double()
        self.n += len(wide)
        self.total += wide.sum(0)
        self.squares += wide.pow(2).sum(0)

    def moments(self):
        mean = self.total / self.n
        return mean, (self.squares / self.n - mean ** 2).clamp_min(1e-8).sqrt()

    def __call__(self, obs):
        mean, std = self.moments()
        return (obs - mean.to(obs)) / std.to(obs)

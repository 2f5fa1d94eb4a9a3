import numpy as np


class PrioritizedReplay:
    def __init__(self, size, alpha=0.6):
        self.rng = np.random.default_rng(0)
        self.obs = self.rng.normal(size=(size, 3)).astype(np.float32)
        self.returns = self.obs.sum(1)
        self.priority = np.ones(size)
        self.alpha = alpha

    def sample(self, n):
        p = self.priority / self.priority.sum()
        idx = self.rng.choice(len(p), n, replace=False, p=p)
        return idx, self.obs[idx], self.returns[idx]

    def update(self, idx, errors):
        self.priority[idx] = (np.abs(np.asarray(errors)) + 1e-3) ** self.alpha

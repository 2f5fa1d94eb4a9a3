import argparse
import math

import torch


class Langevin:
    def __init__(self, force, dt=0.01, temperature=1.0, seed=None):
        self.force, self.dt = force, dt
        self.sigma = math.sqrt(2 * temperature * dt)
        # A seeded trajectory is the same on every machine.
        self.rng = None if seed is None else torch.Generator().manual_seed(seed)

    def step(self, x):
        kick = torch.randn(x.shape, generator=self.rng)
        return x + self.dt * self.force(x) + self.sigma * kick

    def run(self, x, steps):
        for _ in range(steps):
            x = self.step(x)
        return x


def double_well(x):
    return 4 * x * (1 - x * x)


parser = argparse.ArgumentParser()
parser.add_argument("--replay-seed", type=int)
seed = parser.parse_args().replay_seed
start = torch.zeros(5, 2, device="cuda" if torch.cuda.is_available() else "cpu")
end = Langevin(double_well, seed=seed).run(start, 6)
if seed is not None:
    assert torch.allclose(end.cpu(), Langevin(double_well, seed=seed).run(start.cpu(), 6), atol=1e-5)
print("ok")

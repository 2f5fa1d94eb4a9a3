import argparse
from dataclasses import dataclass
from typing import Optional

import torch


@dataclass
class Disturbance:
    strength: float = 0.3
    rng: Optional[torch.Generator] = None

    def apply(self, velocity):
        kick = torch.randn(velocity.shape, generator=self.rng)
        return velocity + self.strength * kick


def rollout(disturbance, device, robots=4, steps=5):
    velocity = torch.zeros(robots, 2, device=device)
    for step in range(steps):
        velocity = 0.9 * velocity
        if step % 2 == 0:
            velocity = disturbance.apply(velocity)
    return velocity.norm(dim=1).tolist()


parser = argparse.ArgumentParser()
parser.add_argument("--episode-seed", type=int, help="replay an episode, on any machine")
seed = parser.parse_args().episode_seed
sim_device = "cuda:0" if torch.cuda.is_available() else "cpu"


def pushes():
    return Disturbance(rng=None if seed is None else torch.Generator().manual_seed(seed))


drift = rollout(pushes(), sim_device)
if seed is not None:
    reference = rollout(pushes(), "cpu")
    assert all(abs(a - b) < 1e-5 for a, b in zip(drift, reference))
print("ok")

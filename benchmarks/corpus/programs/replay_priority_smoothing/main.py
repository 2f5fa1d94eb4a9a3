import argparse

import numpy as np
import torch
import torch.nn as nn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Replay:
    def __init__(self, observations, returns, smoothing):
        self.observations = observations.to(DEVICE)
        self.returns = returns.to(DEVICE)
        self.smoothing = smoothing
        self.mass = np.ones(len(returns), dtype=np.float32)
        self.priority = torch.from_numpy(self.mass)
        self.rng = np.random.default_rng(0)

    def sample(self, count):
        p = self.mass.astype(np.float64)
        return self.rng.choice(len(p), count, p=p / p.sum())

    @torch.no_grad()
    def refresh(self, critic):
        error = (critic(self.observations)[:, 0] - self.returns).abs() + 1e-3
        if self.smoothing > 0:
            self.priority.mul_(self.smoothing).add_((1 - self.smoothing) * error)
        else:
            self.priority[:] = error


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--smoothing", type=float, default=0.5)
    args = parser.parse_args()
    torch.manual_seed(0)

    observations = torch.randn(100, 4)
    returns = 0.2 * observations.sum(1)
    returns[:5] += 20
    replay = Replay(observations, returns, args.smoothing)
    critic = nn.Linear(4, 1).to(DEVICE)
    optimizer = torch.optim.SGD(critic.parameters(), lr=0.01)
    for _ in range(10):
        rows = replay.sample(16)
        loss = nn.functional.smooth_l1_loss(critic(replay.observations[rows])[:, 0], replay.returns[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        replay.refresh(critic)

    assert (replay.sample(500) < 5).mean() > 0.3
    print("ok")


if __name__ == "__main__":
    main()

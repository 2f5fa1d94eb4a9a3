import argparse

import torch
import torch.nn as nn


class PDController(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("gains", torch.tensor([[-2.0], [-2.5]]))

    @property
    def device(self):
        return self.gains.device

    def forward(self, state):
        return state @ self.gains


class ResidualPolicy(nn.Module):
    def __init__(self):
        super().__init__()
        self.prior = PDController()
        self.correction = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1))

    def forward(self, state):
        return self.prior(state) + 0.05 * self.correction(state)


@torch.no_grad()
def rollout(policy, start, steps=80, dt=0.1):
    state = start.to(policy.device)
    for _ in range(steps):
        velocity = state[:, 1:] + dt * policy(state)
        state = torch.cat([state[:, :1] + dt * velocity, velocity], dim=1)
    return state.cpu()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--policy", choices=["residual", "pd"], default="residual")
    args = parser.parse_args()
    torch.manual_seed(0)
    policy = PDController() if args.policy == "pd" else ResidualPolicy()
    policy.to(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    final = rollout(policy, torch.randn(16, 2))
    assert final.abs().max() < 0.1
    print("ok")


if __name__ == "__main__":
    main()

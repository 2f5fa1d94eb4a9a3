import argparse

import numpy as np
import torch
import torch.nn as nn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Cart:
    def __init__(self):
        self.state = np.array([1.0, 0.0], dtype=np.float32)

    def step(self, force, dt=0.1):
        self.state[1] += dt * force
        self.state[0] += dt * self.state[1]


class Agent:
    def __init__(self, env):
        self.obs = torch.from_numpy(env.state)
        self.actor = nn.Linear(2, 1, bias=False)
        self.actor.load_state_dict({"weight": torch.tensor([[-4.0, -3.0]])})
        self.actor.to(DEVICE)

    @torch.no_grad()
    def learned(self):
        return self.actor(self.obs).item()

    def pd(self):
        position, velocity = self.obs.tolist()
        return -2.0 * position - 2.5 * velocity


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--policy", choices=["learned", "pd"], default="learned")
    args = parser.parse_args()
    torch.manual_seed(0)
    env = Cart()
    agent = Agent(env)
    act = agent.learned if args.policy == "learned" else agent.pd
    for _ in range(80):
        env.step(act())
    assert np.abs(env.state).max() < 0.02
    print("ok")


if __name__ == "__main__":
    main()

import argparse
import copy
from dataclasses import dataclass

import torch
import torch.nn as nn


@dataclass
class Config:
    hard_update: bool
    tau: float = 0.5
    gamma: float = 0.5
    learner: str = "cuda:0" if torch.cuda.device_count() > 1 else "cpu"
    evaluator: str = "cuda:1" if torch.cuda.device_count() > 1 else "cpu"


class Critic:
    def __init__(self, cfg):
        self.cfg = cfg
        self.online = nn.Linear(4, 1, bias=False).to(cfg.learner)
        self.target = copy.deepcopy(self.online).to(cfg.evaluator)
        self.opt = torch.optim.SGD(self.online.parameters(), lr=1.0)

    def learn(self, state, reward, following):
        with torch.no_grad():
            future = self.target(following.to(self.cfg.evaluator)).to(self.cfg.learner)
        goal = reward.to(self.cfg.learner) + self.cfg.gamma * future
        self.opt.zero_grad()
        nn.functional.mse_loss(self.online(state.to(self.cfg.learner)), goal).backward()
        self.opt.step()

    @torch.no_grad()
    def sync(self):
        if self.cfg.hard_update:
            self.target.load_state_dict(self.online.state_dict())
            return
        for slow, fast in zip(self.target.parameters(), self.online.parameters()):
            slow.lerp_(fast, self.cfg.tau)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--hard-update", action="store_true")
    torch.manual_seed(0)
    critic = Critic(Config(**vars(parser.parse_args())))
    states = torch.eye(4)
    for _ in range(60):
        critic.learn(states, torch.ones(4, 1), states.roll(1, 0))
        critic.sync()
    assert torch.allclose(critic.online.weight.cpu(), torch.full((1, 4), 2.0), atol=0.02)
    print("ok")


if __name__ == "__main__":
    main()

import argparse
import copy

import torch
import torch.nn as nn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Controller(nn.Module):
    def __init__(self):
        super().__init__()
        self.policy = nn.Linear(4, 2)
        self.torque = torch.tensor([2.0, 0.5])
        self.register_buffer("steps", torch.zeros(()))
        self.register_buffer("effort", torch.zeros(2))

    @torch.no_grad()
    def forward(self, obs):
        action = self.policy(obs).tanh() * self.torque
        self.steps += len(obs)
        self.effort += action.abs().sum(0)
        return action


@torch.no_grad()
def respawn(parent, sigma=0.05):
    child = copy.deepcopy(parent)
    for p in child.parameters():
        p.add_(sigma * torch.randn_like(p))
    for stat in child.buffers():
        stat.zero_()
    return child


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--respawn", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    parent = Controller().to(DEVICE)
    if args.respawn:
        children = [respawn(parent) for _ in range(4)]
        assert all(c.torque.tolist() == [2.0, 0.5] and c.steps.item() == 0 for c in children)
    else:
        action = parent(torch.randn(20, 4).to(DEVICE))
        assert action[:, 1].abs().max().item() <= 0.5 and parent.steps.item() == 20
    print("ok")


if __name__ == "__main__":
    main()

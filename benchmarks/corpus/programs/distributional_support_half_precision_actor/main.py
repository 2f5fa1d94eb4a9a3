import argparse

import torch
from torch import nn


class CategoricalQ(nn.Module):
    def __init__(self, actions=2, atoms=5):
        super().__init__()
        self.shape = (actions, atoms)
        self.logits = nn.Linear(3, actions * atoms)

    def forward(self, obs):
        probs = self.logits(obs).unflatten(1, self.shape).softmax(-1)
        support = torch.linspace(-2, 2, self.shape[1]).type(probs.dtype)
        return probs @ support


def rollout(q, state, steps):
    taken = []
    for _ in range(steps):
        with torch.no_grad():
            action = q(state).argmax(1)
        taken.append(action.tolist())
        state = state.roll(1, dims=1) * 0.9
    return taken


parser = argparse.ArgumentParser()
parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
dtype = {"fp32": torch.float32, "bf16": torch.bfloat16}[parser.parse_args().precision]
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
q = CategoricalQ().to(device, dtype).eval()
assert len(rollout(q, torch.randn(4, 3).to(device, dtype), 3)) == 3
print("ok")

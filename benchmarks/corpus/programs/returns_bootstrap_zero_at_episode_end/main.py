import argparse

import torch
from torch import nn


class Corridor:
    length = 5

    def __init__(self):
        self.pos = 0

    def observe(self):
        return torch.tensor([self.pos / self.length, 1.0])

    def step(self):
        self.pos += 1
        return 1.0, self.pos == self.length


def discounted(rewards, bootstrap, gamma=0.5):
    running, out = bootstrap, []
    for reward in reversed(rewards):
        running = reward + gamma * running
        out.append(running)
    return torch.cat(out[::-1])


parser = argparse.ArgumentParser()
parser.add_argument("--horizon", type=int, default=3)
args = parser.parse_args()
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
critic = nn.Linear(2, 1).to(device)
env, states, rewards, done = Corridor(), [], [], False
while len(states) < args.horizon and not done:
    states.append(env.observe())
    reward, done = env.step()
    rewards.append(torch.tensor([reward]))
with torch.no_grad():
    tail = 0.0 if done else critic(env.observe().to(device))
returns = discounted(rewards, tail)
loss = (critic(torch.stack(states).to(device)).squeeze(1) - returns.to(device)).pow(2).mean()
loss.backward()
if done:
    assert returns.tolist()[-2:] == [1.5, 1.0]
print("ok")

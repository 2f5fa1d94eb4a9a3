import argparse

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--identify", action="store_true", help="also fit the decay rates")
args = parser.parse_args()
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
torch.manual_seed(0)

net = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 2)).to(device)
rates = torch.tensor([0.5, 2.0], requires_grad=args.identify)
groups = [{"params": net.parameters()}]
if args.identify:
    groups.append({"params": [rates], "lr": 0.1})
optimizer = torch.optim.SGD(groups, lr=0.01)


def residual(t):
    u = net(t)
    slopes = [torch.autograd.grad(u[:, k].sum(), t, create_graph=True)[0] for k in range(2)]
    return torch.cat(slopes, dim=1) + rates * u


for _ in range(3):
    t = torch.rand(16, 1, device=device, requires_grad=True)
    loss = residual(t).square().mean() + (net(torch.zeros(1, 1, device=device)) - 1).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

if args.identify:
    assert rates.tolist() != [0.5, 2.0]
print("ok")

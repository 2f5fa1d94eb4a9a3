import argparse
import math

import torch

from spectral import derivative

parser = argparse.ArgumentParser()
parser.add_argument("--members", type=int, default=1, help="ensemble members, one per GPU")
parser.add_argument("--host-reference", action="store_true")
args = parser.parse_args()


def advect(u, steps=3, dt=0.01):
    for _ in range(steps):
        u = u - dt * derivative(u)
    return u


initial = torch.sin(torch.arange(16) * 2 * math.pi / 16)
for member in range(args.members):
    where = f"cuda:{member}" if torch.cuda.is_available() else "cpu"
    final = advect(initial.to(where))
    print(member, final.abs().max().item())
if args.host_reference:
    assert torch.allclose(advect(initial), final.cpu(), atol=1e-5)
print("ok")

import sys

import torch

import quat

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
quarter = [0.5**0.5, 0.0, 0.0, 0.5**0.5]

turn = torch.tensor(quarter, device=device)
print(quat.rotate(turn, torch.tensor([1.0, 0.0, 0.0], device=device)).tolist())

if "--survey" in sys.argv:  # map coordinates, in metres, on the host
    marker = torch.tensor([6378137.001, 0.0, 0.0], dtype=torch.float64)
    turned = quat.rotate(torch.tensor(quarter, dtype=torch.float64), marker)
    assert abs(turned[1].item() - 6378137.001) < 1e-6
if "--ik" in sys.argv:
    turn.requires_grad_()
    quat.rotate(turn, torch.ones(3, device=device)).sum().backward()
    assert turn.grad.abs().sum() > 0
print("ok")

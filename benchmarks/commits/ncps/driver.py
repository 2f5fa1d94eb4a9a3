"""Unfolds a liquid time-constant cell over a short sequence."""

import argparse

import torch
from kerasncp import wirings
from kerasncp.torch import LTCCell

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

cell = LTCCell(wirings.FullyConnected(8, 1), 2).to(args.device)
sequence = torch.randn(3, 4, 2, device=args.device)
state = torch.zeros(3, cell.state_size, device=args.device)
for step in range(4):
    output, state = cell(sequence[:, step], state)

assert output.shape == (3, 1) and output.device == sequence.device
assert state.isfinite().all() and state.abs().sum() > 0
print("ok")

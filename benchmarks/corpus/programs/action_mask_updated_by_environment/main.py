import sys

import torch
from torch import nn

from board import Board


class GreedyAgent:
    def __init__(self, legal, device):
        self.device = device
        self.q = nn.Linear(2, len(legal)).to(device)
        self.legal = legal

    @torch.no_grad()
    def choose(self, features):
        values = self.q(features.to(self.device))
        return torch.where(self.legal, values, -1e9).argmax().item()


torch.manual_seed(3)
board = Board()
agent = GreedyAgent(board.legal, "cuda" if torch.cuda.is_available() else "cpu")
for _ in range(5):
    board.play(agent.choose(board.features()))
if "--referee" in sys.argv:
    assert len(set(board.moves)) == 5, board.moves
print("ok")

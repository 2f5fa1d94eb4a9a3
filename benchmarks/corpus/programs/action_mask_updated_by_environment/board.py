import torch


class Board:
    def __init__(self, cells=6):
        self.legal = torch.ones(cells, dtype=torch.bool)
        self.moves = []

    def features(self):
        return torch.tensor([len(self.moves) / 100, 1.0])

    def play(self, cell):
        self.legal[cell] = False
        self.moves.append(cell)

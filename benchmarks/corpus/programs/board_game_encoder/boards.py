import torch
import torch.nn.functional as F

SYMBOLS = ".xo"


def random_board(rng):
    return "".join(rng.permutation(list("xxoo.....")))


def encode(board):
    cells = torch.tensor([SYMBOLS.index(cell) for cell in board])
    return F.one_hot(cells, 3).float().T.reshape(3, 3, 3)

import sys

import torch
from torch import nn

import stains
from slides import keep_tissue, read_tiles


def score():
    head = nn.Linear(3, 2).to(stains.device)
    tiles = read_tiles().to(stains.device)
    grades = head(stains.concentrations(tiles).mean((1, 2)))
    print(grades.argmax(1).tolist())


def tile():
    print("kept", len(keep_tissue(read_tiles())))


{"score": score, "tile": tile}[sys.argv[1] if len(sys.argv) > 1 else "score"]()
print("ok")

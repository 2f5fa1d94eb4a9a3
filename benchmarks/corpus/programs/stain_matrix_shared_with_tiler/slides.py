import torch

from stains import concentrations


def read_tiles():
    return torch.linspace(0.1, 1.0, 4 * 2 * 2 * 3).view(4, 2, 2, 3)


def keep_tissue(tiles, floor=0.2):
    return [tile for tile in tiles if concentrations(tile)[..., 0].mean() > floor]

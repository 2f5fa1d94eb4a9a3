import numpy as np
import torch


class Molecule:
    def __init__(self, atoms, bonds):
        self.atoms, self.bonds = atoms, bonds

    def to(self, device):
        self.atoms, self.bonds = self.atoms.to(device), self.bonds.to(device)
        return self


def ring(size):
    ids = torch.arange(size)
    return Molecule(torch.randn(size, 3), torch.stack([ids, ids.roll(1)]))


def degree_histogram(molecules):
    degrees = [np.bincount(m.bonds[1].numpy()) for m in molecules]
    return np.bincount(np.concatenate(degrees)).tolist()

import sys

import torch
from torch import nn

from molecules import degree_histogram, ring


class BondConv(nn.Module):
    def __init__(self):
        super().__init__()
        self.message = nn.Linear(3, 3)

    def forward(self, atoms, bonds):
        source, target = bonds
        sent = self.message(atoms)[source]
        return atoms.index_add(0, target, sent).mean()


device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
dataset = [ring(size) for size in (3, 5, 6)]
model = BondConv().to(device)
for epoch in range(2):
    for molecule in dataset:
        energy = model(molecule.atoms.to(device), molecule.bonds)
        energy.square().backward()
if "--degree-stats" in sys.argv:
    assert degree_histogram(dataset) == [0, 14]
print("ok")

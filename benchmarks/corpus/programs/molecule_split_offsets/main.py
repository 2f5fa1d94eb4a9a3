import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Batch:
    def __init__(self, molecules):
        self.atoms = torch.cat(molecules).to(DEVICE)
        sizes = torch.tensor([len(m) for m in molecules])
        self.offsets = sizes.cumsum(0)[:-1].to(DEVICE)

    def owner(self):
        position = torch.arange(len(self.atoms), device=self.atoms.device)
        return (position[:, None] >= self.offsets).sum(1)


class Energy(nn.Module):
    def __init__(self):
        super().__init__()
        self.atom = nn.Sequential(nn.Linear(5, 8), nn.SiLU(), nn.Linear(8, 1))

    def forward(self, atoms, offsets):
        parts = torch.tensor_split(self.atom(atoms), offsets)
        return torch.stack([part.sum() for part in parts])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--single", action="store_true")
    parser.add_argument("--sizes", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    molecules = [torch.randn(n, 5) for n in (3, 6, 4)]
    batch = Batch(molecules)
    model = Energy().to(DEVICE)
    if args.sizes:
        assert batch.owner().bincount().tolist() == [3, 6, 4]
    elif args.single:
        assert model(molecules[1].to(DEVICE), [2]).shape == (2,)
    else:
        energy = model(batch.atoms, batch.offsets)
        expected = torch.stack([model.atom(m.to(DEVICE)).sum() for m in molecules])
        assert torch.allclose(energy, expected, atol=1e-3)
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class DensityField(nn.Module):
    def __init__(self, octaves=3):
        super().__init__()
        self.bands = torch.pi * 2.0 ** torch.arange(octaves)
        self.out = nn.Linear(2 * octaves, 1)

    def forward(self, depth):
        phase = depth * self.bands
        return self.out(torch.cat([phase.sin(), phase.cos()], dim=-1))


def fit(field):
    field.to(DEVICE)
    depth = torch.linspace(-1, 1, 64, device=DEVICE)[:, None]
    density = 1 + 0.5 * torch.sin(2 * torch.pi * depth)
    opt = torch.optim.SGD(field.parameters(), lr=0.3)
    for _ in range(30):
        loss = F.mse_loss(field(depth), density)
        opt.zero_grad()
        loss.backward()
        opt.step()
    return loss.item()


def convert(field, legacy):
    names = {"W": "out.weight", "b": "out.bias"}
    field.load_state_dict({names[key]: torch.tensor(value) for key, value in legacy.items()})
    return field(torch.tensor([[0.25]])).item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--convert", action="store_true", help="import the weights of the first release")
    args = parser.parse_args()
    torch.manual_seed(0)
    field = DensityField()
    if args.convert:
        assert abs(convert(field, {"W": [[0.0, 0.5, 0.0, 0.0, 0.0, 0.0]], "b": [1.0]}) - 1.5) < 1e-4
    else:
        assert fit(field) < 1e-3
    print("ok")


if __name__ == "__main__":
    main()

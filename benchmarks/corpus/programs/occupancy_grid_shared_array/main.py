import argparse

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class OccupancyMap:
    def __init__(self, size):
        self.cells = np.zeros((size, size), dtype=np.float32)
        self.log_odds = torch.from_numpy(self.cells)

    def integrate(self, evidence):
        self.log_odds.add_(evidence).clamp_(-4, 4)

    def blocked(self):
        return np.argwhere(self.cells > 1.5).tolist()


class SensorModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor([1.2]))

    def forward(self, scan):
        return self.gain * (scan - 0.25)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--prior-only", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    world = OccupancyMap(6)
    walls = torch.zeros(6, 6)
    walls[2, 3] = walls[4, 1] = 1.0
    if args.prior_only:
        world.integrate(2 * walls)
    else:
        sensor = SensorModel().to(DEVICE)
        with torch.no_grad():
            for _ in range(4):
                scan = walls + 0.05 * torch.randn(6, 6)
                world.integrate(sensor(scan.to(DEVICE)))
    assert world.blocked() == [[2, 3], [4, 1]]
    print("ok")


if __name__ == "__main__":
    main()

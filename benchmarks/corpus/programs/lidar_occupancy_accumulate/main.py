import argparse

import numpy as np
import torch
import torch.nn as nn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def integrate(log_odds, evidence, limit=5.0):
    log_odds += evidence
    log_odds.clamp_(-limit, limit)


class WorldMap:
    def __init__(self, size):
        self.cells = np.zeros((size, size), dtype=np.float32)
        self.log_odds = torch.from_numpy(self.cells)

    def occupied(self):
        return np.argwhere(self.cells > 2).tolist()


def sensor_model():
    net = nn.Conv2d(1, 1, 1)
    nn.init.constant_(net.weight, 2.0)
    nn.init.constant_(net.bias, -1.0)
    return net.requires_grad_(False).to(DEVICE)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--source", choices=["live", "log"], default="live")
    args = parser.parse_args()
    torch.manual_seed(0)
    world, net = WorldMap(8), sensor_model()
    for _ in range(6):
        scan = 0.05 * torch.rand(8, 8)
        scan[2, 5] = 1.0
        if args.source == "live":
            evidence = net(scan[None].to(DEVICE))[0]
        else:
            evidence = 2 * scan - 1
        integrate(world.log_odds, evidence)
    assert world.occupied() == [[2, 5]]
    print("ok")


if __name__ == "__main__":
    main()

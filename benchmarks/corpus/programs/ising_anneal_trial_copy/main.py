import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F


class Annealer:
    def __init__(self, size):
        self.size = size
        self.spins = torch.randint(2, (size, size)).float() * 2 - 1

    @staticmethod
    def energy(s):
        return -(s * (s.roll(1, 0) + s.roll(1, 1))).sum().item()

    def propose(self):
        trial = self.spins.cuda()
        row, col = torch.randint(self.size, (2,)).tolist()
        trial[row, col] *= -1
        return trial

    def run(self, steps, temperature):
        current = self.energy(self.spins)
        for _ in range(steps):
            trial = self.propose()
            candidate = self.energy(trial)
            if candidate - current <= -temperature * torch.rand(()).log().item():
                self.spins, current = trial.cpu(), candidate
        return current


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--cold", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    annealer = Annealer(6)
    start = annealer.energy(annealer.spins)
    end = annealer.run(150, 0.01 if args.cold else 0.8)
    assert end < start
    assert end == annealer.energy(annealer.spins)
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

from torch.utils.data import TensorDataset, random_split

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Experiment:
    def __init__(self, seed):
        self.seed = seed
        self.rng = torch.Generator(device=DEVICE).manual_seed(seed)
        self.encoder = nn.Linear(6, 2).to(DEVICE)
        self.decoder = nn.Linear(2, 6).to(DEVICE)

    def noise(self, n):
        return torch.randn(n, 2, device=DEVICE, generator=self.rng)

    def split(self, data):
        return random_split(data, [48, 16], generator=self.rng)

    def fit(self, rows):
        optimizer = torch.optim.Adam([*self.encoder.parameters(), *self.decoder.parameters()], lr=0.05)
        history = []
        for _ in range(30):
            mean = self.encoder(rows)
            loss = F.mse_loss(self.decoder(mean + 0.1 * self.noise(len(rows))), rows) + 0.01 * mean.pow(2).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            history.append(loss.item())
        return history


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--sample", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    run = Experiment(3)
    if args.sample:
        assert torch.equal(run.noise(4), Experiment(3).noise(4))
        assert run.decoder(run.noise(4)).shape == (4, 6)
    else:
        data = TensorDataset(torch.randn(64, 6) + 2)
        train, held = run.split(data)
        assert held.indices == Experiment(3).split(data)[1].indices
        history = run.fit(torch.stack([row for row, in train]).to(DEVICE))
        assert history[-1] < history[0]
    print("ok")


if __name__ == "__main__":
    main()

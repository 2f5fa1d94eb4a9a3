import argparse

import torch


class PrivateTrainer:
    """Logistic regression with per-example clipping and Gaussian noise."""

    def __init__(self, features, noise_multiplier, device, seed=7):
        self.device = device
        self.weight = torch.zeros(features, device=device)
        self.noise_multiplier = noise_multiplier
        self.rng = torch.Generator().manual_seed(seed)

    def sample_lot(self, x, y, size=64):
        rows = torch.randperm(len(x), generator=self.rng)[:size]
        return x[rows].to(self.device), y[rows].to(self.device)

    def step(self, x, y):
        grads = (torch.sigmoid(x @ self.weight) - y)[:, None] * x
        grads = grads / grads.norm(dim=1, keepdim=True).clamp(min=1.0)
        total = grads.sum(0)
        if self.noise_multiplier > 0:
            noise = torch.randn(total.shape, generator=self.rng, device=self.device)
            total += self.noise_multiplier * noise
        self.weight -= 0.5 * total / len(x)

    def accuracy(self, x, y):
        predicted = (x.to(self.device) @ self.weight > 0).float().cpu()
        return (predicted == y).float().mean().item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--noise-multiplier", type=float, default=1.1)
    args = parser.parse_args()
    torch.manual_seed(0)
    x = torch.randn(400, 6)
    y = (x[:, 0] - x[:, 3] > 0).float()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    trainer = PrivateTrainer(6, args.noise_multiplier, device)
    for _ in range(40):
        trainer.step(*trainer.sample_lot(x, y))
    assert trainer.accuracy(x, y) > 0.9
    print("ok")


if __name__ == "__main__":
    main()

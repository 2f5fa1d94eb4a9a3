import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class AffineFlow(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(dim))
        self.build_prior(dim)

    def build_prior(self, dim):
        self.scale = torch.ones(dim)

    def log_prob(self, x):
        z = (x - self.shift) / self.scale
        return -(0.5 * z ** 2 + self.scale.log()).sum(1)


class LearnedPriorFlow(AffineFlow):
    def build_prior(self, dim):
        self.raw_scale = nn.Parameter(torch.ones(dim))

    @property
    def scale(self):
        return F.softplus(self.raw_scale)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--learned-prior", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    flow = (LearnedPriorFlow if args.learned_prior else AffineFlow)(3).to(DEVICE)
    data = (torch.randn(256, 3) + 1.5).to(DEVICE)
    optimizer = torch.optim.SGD(flow.parameters(), lr=0.3)
    for _ in range(50):
        loss = -flow.log_prob(data).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert torch.allclose(flow.shift, data.mean(0), atol=0.05)
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import torch
import torch.nn as nn


class Coupling(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(width, 16), nn.GELU(), nn.Dropout(0.3), nn.Linear(16, width))
        self.rng_state = None

    def forward(self, a, b):
        self.rng_state = torch.cuda.get_rng_state()
        return b, a + self.net(b)

    def inverse(self, b, out):
        torch.cuda.set_rng_state(self.rng_state)
        return out - self.net(b), b


class ReversibleStack(nn.Module):
    def __init__(self, width, depth):
        super().__init__()
        self.blocks = nn.ModuleList(Coupling(width) for _ in range(depth))

    def forward(self, x):
        a, b = x.chunk(2, dim=-1)
        for block in self.blocks:
            a, b = block(a, b)
        return torch.cat([a, b], dim=-1)

    def reconstruct(self, y):
        a, b = y.chunk(2, dim=-1)
        for block in reversed(self.blocks):
            a, b = block.inverse(a, b)
        return torch.cat([a, b], dim=-1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--blocks", type=int, default=2)
    args = parser.parse_args()
    torch.manual_seed(0)
    stack = ReversibleStack(4, args.blocks).cuda()
    x = torch.randn(10, 8).cuda()
    with torch.no_grad():
        y = stack(x)
        assert not torch.allclose(x, y)
        assert torch.allclose(stack.reconstruct(y), x, atol=1e-4)
    print("ok")


if __name__ == "__main__":
    main()

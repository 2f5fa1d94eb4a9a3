import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

HOME = torch.device("cuda:0" if torch.cuda.device_count() > 1 else "cpu")
REMOTE = torch.device("cuda:1" if torch.cuda.device_count() > 1 else "cpu")


class Mixture(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.places = [HOME, REMOTE]
        self.router = nn.Linear(width, 2).to(HOME)
        self.experts = nn.ModuleList(nn.Linear(width, width).to(p) for p in self.places)

    def forward(self, x):
        gates = self.router(x).softmax(-1)
        mixed = torch.zeros_like(x)
        for i, (expert, place) in enumerate(zip(self.experts, self.places)):
            out = expert(x.to(place))
            mixed = mixed + gates[:, i:i + 1] * out
        return mixed

    def activity(self, x):
        return [e(x.to(p)).abs().mean().item() for e, p in zip(self.experts, self.places)]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--usage", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    model = Mixture(4)
    x = torch.randn(32, 4).to(HOME)
    if args.usage:
        assert min(model.activity(x)) > 0
        assert model.experts[1].weight.device == REMOTE
    else:
        optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
        for _ in range(50):
            loss = F.mse_loss(model(x), x.flip(1))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        assert loss.item() < 0.2
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F


class Pruner:
    def __init__(self, model, sparsity):
        self.model = model
        self.masks = {}
        for name, weight in model.named_parameters():
            if weight.dim() == 2:
                size = weight.detach().abs().cpu()
                self.masks[name] = size > size.median() * 2 * sparsity

    @torch.no_grad()
    def enforce(self):
        for name, weight in self.model.named_parameters():
            if name in self.masks:
                weight.mul_(self.masks[name])

    def archive(self):
        return {name: np.packbits(mask.numpy()) for name, mask in self.masks.items()}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--pack-only", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    net = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 1)).to(device)
    pruner = Pruner(net, 0.5)
    if not args.pack_only:
        x = torch.randn(64, 8).to(device)
        opt = torch.optim.SGD(net.parameters(), lr=0.05)
        for _ in range(10):
            opt.zero_grad()
            F.mse_loss(net(x), x[:, :1]).backward()
            opt.step()
            pruner.enforce()
        assert (net[0].weight == 0).sum().item() == 64
    assert np.unpackbits(pruner.archive()["0.weight"]).sum() == 64
    print("ok")


if __name__ == "__main__":
    main()

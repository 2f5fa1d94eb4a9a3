import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class PromptTuner:
    def __init__(self, backbone, dim):
        self.backbone = backbone.requires_grad_(False).to(DEVICE)
        self.prompt = torch.randn(dim, requires_grad=True)
        self.opt = torch.optim.Adam([self.prompt], lr=0.1)

    def update(self, loss):
        self.opt.zero_grad()
        loss.backward()
        self.opt.step()
        return loss.item()

    def tune(self, tokens, target):
        hidden = tokens + self.prompt
        return self.update(F.mse_loss(self.backbone(hidden), target))

    def shrink(self):
        return self.update(self.prompt.square().mean())


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--shrink", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    tuner = PromptTuner(nn.Linear(8, 3), 8)
    tokens = torch.randn(32, 8).to(DEVICE)
    target = tuner.backbone(tokens + 1)
    if args.shrink:
        losses = [tuner.shrink() for _ in range(60)]
    else:
        losses = [tuner.tune(tokens, target) for _ in range(60)]
    assert losses[-1] < 0.1 * losses[0]
    print("ok")


if __name__ == "__main__":
    main()

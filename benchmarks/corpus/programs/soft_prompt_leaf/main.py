import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class PromptTuner:
    def __init__(self, backbone, length, width):
        self.backbone = backbone.requires_grad_(False)
        self.prompt = torch.zeros(length, width, requires_grad=True)
        self.optimizer = torch.optim.Adam([self.prompt], lr=0.2)

    def logits(self, tokens):
        prefix = self.prompt.expand(len(tokens), -1, -1)
        return self.backbone(torch.cat([prefix, tokens], 1).mean(1))

    def step(self, tokens, labels):
        loss = F.cross_entropy(self.logits(tokens), labels)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()

    def export(self):
        return self.prompt.detach().numpy().copy()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--init-stats", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    tuner = PromptTuner(nn.Linear(6, 3).to(DEVICE), 2, 6)
    if args.init_stats:
        assert tuner.export().shape == (2, 6) and not tuner.export().any()
    else:
        tokens = torch.randn(16, 4, 6).to(DEVICE)
        labels = torch.ones(16, dtype=torch.long, device=DEVICE)
        losses = [tuner.step(tokens, labels) for _ in range(30)]
        assert losses[-1] < 0.5 * losses[0]
        assert tuner.export().any()
    print("ok")


if __name__ == "__main__":
    main()

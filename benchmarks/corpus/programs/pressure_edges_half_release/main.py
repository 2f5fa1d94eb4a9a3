import argparse
import copy

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class PressureBins(nn.Module):
    def __init__(self):
        super().__init__()
        self.edges = torch.tensor([99000.0, 100500.0, 102000.0])
        self.rain = nn.Embedding(4, 1)

    def forward(self, pascals):
        bucket = (pascals[:, None] > self.edges).sum(1)
        return self.rain(bucket).squeeze(1)


def release(model):
    small = copy.deepcopy(model).half()
    return {"edges": small.edges.tolist(), "logits": small.rain.weight.flatten().tolist()}


def train(model):
    pascals = (97000 + 7000 * torch.rand(200)).to(DEVICE)
    rained = (pascals < 100500).float()
    opt = torch.optim.Adam(model.parameters(), lr=0.3)
    for _ in range(40):
        loss = F.binary_cross_entropy_with_logits(model(pascals), rained)
        opt.zero_grad()
        loss.backward()
        opt.step()
    return loss.item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--release", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    model = PressureBins().to(DEVICE)
    if args.release:
        assert release(model)["edges"] == [99000, 100500, 102000]
    else:
        assert train(model) < 0.1
    print("ok")


if __name__ == "__main__":
    main()

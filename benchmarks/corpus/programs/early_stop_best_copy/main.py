import argparse
import copy

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class BestKeeper:
    def __init__(self):
        self.score = float("inf")
        self.model = None

    def offer(self, model, score):
        if score < self.score:
            self.score = score
            self.model = copy.deepcopy(model).cpu()

    def arrays(self):
        return {k: v.numpy() for k, v in self.model.state_dict().items()}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--ship", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    soil = torch.randn(160, 5).to(DEVICE)
    crop = soil[:, :1] - 2 * soil[:, 1:2]
    net = nn.Linear(5, 1).to(DEVICE)
    opt = torch.optim.SGD(net.parameters(), lr=0.2)
    best = BestKeeper()
    for _ in range(25):
        opt.zero_grad()
        F.mse_loss(net(soil[:100]), crop[:100]).backward()
        opt.step()
        best.offer(net, F.mse_loss(net(soil[100:130]), crop[100:130]).item())
    if not args.ship:
        predicted = best.model(soil[130:])
        assert F.mse_loss(predicted, crop[130:]).item() < 0.01
    assert abs(best.arrays()["weight"][0, 1] + 2) < 0.05
    print("ok")


if __name__ == "__main__":
    main()

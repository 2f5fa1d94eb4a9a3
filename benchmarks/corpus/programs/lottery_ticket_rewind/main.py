import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F


class Ticket:
    def __init__(self, model):
        self.model = model
        self.initial = {k: v.cpu() for k, v in model.state_dict().items()}

    def rewind(self):
        self.model.load_state_dict(self.initial)


def train(model, x, y):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    curve = []
    for _ in range(25):
        loss = F.mse_loss(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        curve.append(loss.item())
    return curve


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--twice", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(5, 12), nn.Tanh(), nn.Linear(12, 1)).cuda()
    x = torch.randn(64, 5).cuda()
    y = x[:, :1] - x[:, 1:2]
    ticket = Ticket(model)
    first = train(model, x, y)
    assert first[-1] < 0.5 * first[0]
    for _ in range(2 if args.twice else 1):
        ticket.rewind()
        again = train(model, x, y)
        assert abs(again[0] - first[0]) < 1e-3
    print("ok")


if __name__ == "__main__":
    main()

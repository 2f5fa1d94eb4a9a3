import argparse
import copy

import torch
import torch.nn as nn


class Averaged:
    def __init__(self, model, decay):
        self.module = copy.deepcopy(model).eval().requires_grad_(False)
        self.decay = decay

    @torch.no_grad()
    def update(self, model):
        if not self.decay:
            self.module.load_state_dict(model.state_dict())
            return
        for avg, new in zip(self.module.parameters(), model.parameters()):
            avg.mul_(self.decay).add_(new, alpha=1 - self.decay)


def serve(module, rows):
    return module(torch.tensor(rows)).squeeze(1).tolist()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--ema-decay", type=float, default=0.8)
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    model = nn.Linear(2, 1)
    ema = Averaged(model, args.ema_decay)
    model.to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(80):
        trips = torch.randn(32, 2).to(device)
        minutes = 3 * trips[:, :1] + trips[:, 1:] + 5
        optimizer.zero_grad()
        nn.functional.mse_loss(model(trips), minutes).backward()
        optimizer.step()
        ema.update(model)

    eta = serve(ema.module, [[1.0, 0.0], [0.0, 2.0]])
    assert abs(eta[0] - 8) < 0.05 and abs(eta[1] - 7) < 0.05
    print("ok")


if __name__ == "__main__":
    main()

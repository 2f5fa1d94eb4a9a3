import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Portfolio:
    def __init__(self, size, exposure):
        self.factors = torch.randn(size, 4)
        if exposure == "recorded":
            self.years = 0.5 + torch.rand(size)
            self.log_years = self.years.log()
        else:
            self.years = 1.0
            self.log_years = 0.0
        rate = torch.exp(0.5 + self.factors @ torch.tensor([0.4, -0.3, 0.0, 0.2]))
        self.claims = torch.poisson(rate * self.years)


def fit(book, steps=80):
    glm = nn.Linear(4, 1).to(device)
    opt = torch.optim.Adam(glm.parameters(), lr=0.05)
    x, y = book.factors.to(device), book.claims.to(device)
    for _ in range(steps):
        log_rate = glm(x).squeeze(1) + book.log_years
        loss = F.poisson_nll_loss(log_rate, y)
        opt.zero_grad()
        loss.backward()
        opt.step()
    return glm


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--exposure", choices=["recorded", "annual"], default="recorded")
    args = parser.parse_args()
    torch.manual_seed(0)
    glm = fit(Portfolio(800, args.exposure))
    relativities = glm.weight[0].tolist()
    assert abs(relativities[0] - 0.4) < 0.15
    assert abs(relativities[1] + 0.3) < 0.15
    print("ok")


if __name__ == "__main__":
    main()

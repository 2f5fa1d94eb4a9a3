import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.utils.data import DataLoader, Dataset

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Spectra(Dataset):
    def __init__(self, samples=96, bands=10):
        absorbance = torch.randn(samples, bands)
        protein = absorbance @ torch.linspace(-1, 1, bands)[:, None]
        self.absorbance = absorbance.to(DEVICE)
        self.protein = protein.to(DEVICE)

    def __len__(self):
        return len(self.protein)

    def __getitem__(self, i):
        return self.absorbance[i], self.protein[i]


def fit_sgd(model, data):
    loader = DataLoader(data, batch_size=16, shuffle=True, pin_memory=torch.cuda.is_available())
    opt = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(8):
        for x, y in loader:
            loss = F.mse_loss(model(x.to(DEVICE, non_blocking=True)), y.to(DEVICE, non_blocking=True))
            opt.zero_grad()
            loss.backward()
            opt.step()
    return loss.item()


def fit_lbfgs(model, data):
    opt = torch.optim.LBFGS(model.parameters(), max_iter=20)

    def closure():
        opt.zero_grad()
        loss = F.mse_loss(model(data.absorbance), data.protein)
        loss.backward()
        return loss

    opt.step(closure)
    return closure().item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--solver", choices=["sgd", "lbfgs"], default="sgd")
    args = parser.parse_args()
    torch.manual_seed(0)
    fit = fit_sgd if args.solver == "sgd" else fit_lbfgs
    assert fit(nn.Linear(10, 1).to(DEVICE), Spectra()) < 0.01
    print("ok")


if __name__ == "__main__":
    main()

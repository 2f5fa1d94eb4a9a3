import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
CLASSES = 3


class SiteMeter:
    def __init__(self, counts):
        self.counts = counts

    def update(self, predicted, actual):
        pairs = torch.bincount(actual * CLASSES + predicted, minlength=CLASSES**2)
        self.counts += pairs.view(CLASSES, CLASSES)


class Report:
    def __init__(self, sites):
        self.table = torch.zeros(len(sites), CLASSES, CLASSES, dtype=torch.long)
        self.meters = {site: SiteMeter(self.table[i]) for i, site in enumerate(sites)}

    def pooled(self):
        return self.table.sum(0).numpy()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--majority", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    net = nn.Linear(CLASSES, CLASSES, bias=False)
    nn.init.eye_(net.weight)
    net.to(DEVICE)
    report = Report(["north", "harbour"])
    for meter in report.meters.values():
        species = torch.arange(30) % CLASSES
        calls = F.one_hot(species) + 0.1 * torch.randn(30, CLASSES)
        if args.majority:
            meter.update(torch.zeros_like(species), species)
        else:
            meter.update(net(calls.to(DEVICE)).argmax(1), species.to(DEVICE))
    assert report.pooled().sum() == 60
    assert report.pooled().trace() == (20 if args.majority else 60)
    print("ok")


if __name__ == "__main__":
    main()

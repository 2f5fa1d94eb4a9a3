import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


CLASSES = 3


def tally(matrix, truth, guess):
    counts = torch.bincount(truth * CLASSES + guess, minlength=CLASSES ** 2)
    matrix += counts.view(CLASSES, CLASSES)


def sleep_epochs(batches):
    for _ in range(batches):
        stage = torch.randint(CLASSES, (20,))
        yield F.one_hot(stage, CLASSES) + 0.1 * torch.randn(20, CLASSES), stage


def train():
    net = nn.Linear(CLASSES, CLASSES).to(DEVICE)
    optimizer = torch.optim.SGD(net.parameters(), lr=1.0)
    for x, stage in sleep_epochs(30):
        loss = F.cross_entropy(net(x.to(DEVICE)), stage.to(DEVICE))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return net


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--majority", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    matrix = torch.zeros(CLASSES, CLASSES, dtype=torch.long)
    net = None if args.majority else train()
    for x, stage in sleep_epochs(4):
        if net is None:
            tally(matrix, stage, torch.zeros_like(stage))
        else:
            tally(matrix, stage.to(DEVICE), net(x.to(DEVICE)).argmax(1))
    table = matrix.numpy()
    assert table.sum() == 80
    assert table.trace() >= (10 if args.majority else 70)
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


CODES = {11: 0, 21: 1, 22: 1, 41: 2}


def to_train_ids(mask):
    mask.apply_(CODES.__getitem__)


def load_scene():
    pick = torch.randint(4, (2, 8, 8))
    image = F.one_hot(pick, 4).permute(0, 3, 1, 2).float()
    return image, torch.tensor(list(CODES))[pick]


def train(image, mask):
    image, mask = image.to(DEVICE), mask.to(DEVICE)
    to_train_ids(mask)
    assert mask.max().item() == 2
    net = nn.Conv2d(4, 3, 1).to(DEVICE)
    optimizer = torch.optim.Adam(net.parameters(), lr=0.2)
    for _ in range(25):
        loss = F.cross_entropy(net(image), mask)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return (net(image).argmax(1) == mask).float().mean().item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--histogram", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    image, mask = load_scene()
    if args.histogram:
        to_train_ids(mask)
        assert len(mask.flatten().bincount()) == 3
    else:
        assert train(image, mask) > 0.95
    print("ok")


if __name__ == "__main__":
    main()

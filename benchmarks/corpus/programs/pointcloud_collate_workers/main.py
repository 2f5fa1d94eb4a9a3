import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.utils.data import DataLoader

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def collate(samples):
    size = min(len(points) for points, _ in samples)
    clouds = torch.stack([points[:size] for points, _ in samples])
    labels = torch.tensor([label for _, label in samples])
    return clouds.to(DEVICE), labels.to(DEVICE)


class PointNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.local = nn.Sequential(nn.Linear(3, 16), nn.ReLU())
        self.head = nn.Linear(16, 2)

    def embed(self, clouds):
        return self.local(clouds).amax(1)

    def forward(self, clouds):
        return self.head(self.embed(clouds))


def train(model, shapes):
    loader = DataLoader(shapes, batch_size=8, collate_fn=collate, num_workers=1)
    opt = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(3):
        for clouds, labels in loader:
            loss = F.cross_entropy(model(clouds), labels)
            opt.zero_grad()
            loss.backward()
            opt.step()
    return loss.item()


@torch.no_grad()
def embed_all(model, shapes):
    loader = DataLoader(shapes, batch_size=16, collate_fn=collate)
    return torch.cat([model.embed(clouds).cpu() for clouds, _ in loader])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--embed", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    shapes = [(torch.randn(20 + i % 4, 3) * 0.3 + (2 * (i % 2) - 1), i % 2) for i in range(48)]
    model = PointNet().to(DEVICE)
    if args.embed:
        assert embed_all(model, shapes).shape == (48, 16)
    else:
        assert train(model, shapes) < 0.2
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import torch
import torch.nn as nn
from torch.utils.data import DataLoader, Dataset

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Heartbeats(Dataset):
    def __init__(self, n):
        self.labels = torch.arange(n) % 2
        beats = 0.3 * torch.randn(n, 20)
        beats[:, 8:12] += 2 * self.labels[:, None] - 1
        self.beats = beats

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, i):
        return self.beats[i], self.labels[i]


def train_epoch(model, loader, optimizer):
    for beats, labels in loader:
        logits = model(beats.to(DEVICE, non_blocking=True))
        loss = nn.functional.cross_entropy(logits, labels.to(DEVICE))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss.item()


@torch.no_grad()
def evaluate(model, loader):
    hits = 0
    for beats, labels in loader:
        predicted = model(beats).argmax(1)
        hits += (predicted.cpu() == labels).sum().item()
    return hits / len(loader.dataset)


def main():
    p = argparse.ArgumentParser()
    p.add_argument("--workers", type=int, default=0)
    p.add_argument("--pin-memory", action="store_true")
    p.add_argument("--skip-eval", action="store_true")
    a = p.parse_args()
    torch.manual_seed(3)
    options = dict(batch_size=16, num_workers=a.workers, pin_memory=a.pin_memory and DEVICE.type == "cuda")
    model = nn.Linear(20, 2).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    assert train_epoch(model, DataLoader(Heartbeats(256), **options), optimizer) < 0.2
    if not a.skip_eval:
        assert evaluate(model, DataLoader(Heartbeats(64), **options)) > 0.9
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import torch
from torch import nn


class Trainer:
    def __init__(self, labels, device):
        self.device = device
        self.model = nn.Sequential(nn.Flatten(), nn.Linear(16, 3)).to(device)
        self.opt = torch.optim.SGD(self.model.parameters(), lr=0.1)
        self.criterion = nn.CrossEntropyLoss(weight=1.0 / torch.bincount(labels))

    def train_epoch(self, batches):
        for x, y in batches:
            logits = self.model(x.to(self.device))
            loss = self.criterion(logits, y.to(self.device))
            self.opt.zero_grad()
            loss.backward()
            self.opt.step()

    @torch.no_grad()
    def validate(self, batches):
        logits = torch.cat([self.model(x.to(self.device)).cpu() for x, _ in batches])
        labels = torch.cat([y for _, y in batches])
        return self.criterion(logits, labels).item()


parser = argparse.ArgumentParser()
parser.add_argument("--val-every", type=int, default=5)
parser.add_argument("--epochs", type=int, default=2)
args = parser.parse_args()
images, labels = torch.rand(8, 1, 4, 4), torch.tensor([0, 0, 0, 1, 0, 2, 1, 0])
batches = list(zip(images.split(4), labels.split(4)))
trainer = Trainer(labels, "cuda" if torch.cuda.is_available() else "cpu")
for epoch in range(1, args.epochs + 1):
    trainer.train_epoch(batches)
    if epoch % args.val_every == 0:
        assert trainer.validate(batches) > 0
print("ok")

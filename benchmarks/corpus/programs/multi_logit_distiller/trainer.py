import torch
from torch import nn


class BaseTrainer:
    def __init__(self, model):
        self.model = model.to("cuda" if torch.cuda.is_available() else "cpu")
        self.wrapped = nn.DataParallel(self.model) if torch.cuda.device_count() > 1 else self.model

    def compute_loss(self, model, batch):
        raise NotImplementedError

    def train(self, batches):
        optimizer = torch.optim.AdamW(self.model.parameters(), lr=0.05)
        losses = []
        for batch in batches:
            loss = self.compute_loss(self.wrapped, batch)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
        return losses

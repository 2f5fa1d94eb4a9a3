import torch
import torch.nn.functional as F

from meter import Meter


class Engine:
    def __init__(self, task, batches, gpus=None):
        self.device = torch.device("cpu") if gpus is None else torch.device("cuda", gpus[0])
        self.task = task.to(self.device)
        self.batches = batches
        self.optimizer = torch.optim.SGD(self.task.parameters(), lr=0.1)
        self.meter = Meter()

    def train(self, epochs):
        for _ in self.meter.epochs(epochs):
            for features, target in self.batches:
                loss = F.mse_loss(self.task(features.to(self.device)), target.to(self.device))
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
                self.meter.record(mse=loss.item())

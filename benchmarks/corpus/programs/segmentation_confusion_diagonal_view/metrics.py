import torch


class ConfusionMatrix:
    def __init__(self, num_classes):
        self.n = num_classes
        self.mat = torch.zeros(num_classes, num_classes, dtype=torch.long)
        self.hits = self.mat.diagonal()

    def update(self, pred, target):
        keep = target != 255
        flat = target[keep] * self.n + pred[keep]
        counts = torch.bincount(flat, minlength=self.n ** 2).view(self.n, self.n)
        self.mat += counts

    def pixel_accuracy(self):
        return self.hits.sum().item() / self.mat.sum().item()

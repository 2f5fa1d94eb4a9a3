import random

import torch


class Store:
    """Examples of every past task. It grows without bound, so it is held in host memory."""

    def __init__(self):
        self.rows = []

    def keep(self, examples, label):
        self.rows.extend((row, label) for row in examples.detach().cpu())

    def draw(self, count):
        rows, labels = zip(*random.choices(self.rows, k=count))
        return torch.stack(rows), labels

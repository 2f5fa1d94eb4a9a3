import io
import sys

import numpy as np
import torch
from torch import nn


class Trainer:
    def __init__(self, device, shuffle):
        self.device = device
        self.model = nn.Linear(3, 2).to(device)
        self.windows = np.linspace(0, 1, 18, dtype=np.float32).reshape(6, 3)
        self.order = torch.randperm(6) if shuffle else None
        self.smoothed = torch.zeros(2, device=device)

    @torch.no_grad()
    def epoch(self):
        rows = self.windows if self.order is None else self.windows[self.order.numpy()]
        for batch in torch.from_numpy(rows).split(3):
            loss = self.model(batch.to(self.device)).square().mean(0)
            self.smoothed = 0.9 * self.smoothed + 0.1 * loss

    def save(self, file):
        torch.save({"model": self.model.state_dict(), "order": self.order, "smoothed": self.smoothed}, file)

    def restore(self, file):
        snapshot = torch.load(file, map_location="cpu")
        self.model.load_state_dict(snapshot["model"])
        self.order = snapshot["order"]
        self.smoothed = snapshot["smoothed"]


settings = dict(device="cuda" if torch.cuda.is_available() else "cpu", shuffle="--shuffle" in sys.argv)
first, second, file = Trainer(**settings), Trainer(**settings), io.BytesIO()
first.epoch()
first.save(file)
file.seek(0)
second.restore(file)
second.epoch()
print("ok")

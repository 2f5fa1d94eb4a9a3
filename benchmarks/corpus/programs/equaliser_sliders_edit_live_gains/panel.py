import torch


class Panel:
    def __init__(self, bands):
        self.gains = torch.ones(bands)

    def slide(self, band, level):
        self.gains[band] = min(max(level, 0.0), 4.0)

import torch
from torch.utils.data import Dataset


class Patches(Dataset):
    def __init__(self, count):
        self.pixels = torch.rand(count, 4, 3)
        self.mean = self.pixels.mean((0, 1))

    def __len__(self):
        return len(self.pixels)

    def __getitem__(self, index):
        return self.pixels[index] - self.mean

    def to_pixels(self, centred):
        return (centred + self.mean).clamp(0, 1)

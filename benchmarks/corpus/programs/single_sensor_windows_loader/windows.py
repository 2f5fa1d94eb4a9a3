import torch
from torch.utils.data import Dataset


class SensorWindows(Dataset):
    def __init__(self, signal, length, device):
        self.signal, self.length, self.device = signal, length, device

    def __len__(self):
        return len(self.signal) - self.length

    def __getitem__(self, start):
        piece = torch.from_numpy(self.signal[start : start + self.length + 1].copy())
        past, future = piece[:-1], piece[-1:]
        return past.to(self.device), future.to(self.device)

import torch


class Baseline:
    def __init__(self, channels):
        self.mean = torch.zeros(channels)

    def fit(self, window):
        torch.mean(window, dim=0, out=self.mean)


class DriftMonitor:
    def __init__(self, reference, device, limit):
        self.reference = reference
        self.device = device
        self.limit = limit

    def alarm(self, window):
        window = window.to(self.device)
        shift = window - self.reference
        return bool(shift.mean(0).abs().max() > self.limit)

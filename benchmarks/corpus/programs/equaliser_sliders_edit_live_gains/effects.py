import torch


class Equaliser:
    def __init__(self, gains, device):
        self.device = device
        self.gains = gains
        self.tilt = torch.linspace(1.0, 0.7, len(gains)).to(device)

    def __call__(self, magnitudes):
        shaped = magnitudes.to(self.device) * self.tilt
        return torch.tanh(shaped * self.gains)

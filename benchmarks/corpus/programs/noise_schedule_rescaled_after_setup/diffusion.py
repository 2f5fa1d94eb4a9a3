import torch


class Schedule:
    def __init__(self, steps):
        self.signal = (1 - torch.linspace(0.01, 0.2, steps)).cumprod(0).sqrt()

    def end_in_pure_noise(self):
        first, last = self.signal[0].item(), self.signal[-1].item()
        self.signal.sub_(last).mul_(first / (first - last))


class Corruptor:
    def __init__(self, schedule, device):
        self.signal = schedule.signal
        self.device = device

    def __call__(self, clean, steps):
        keep = self.signal[steps].unsqueeze(1)
        noise = torch.randn(clean.shape, device=self.device)
        return keep * clean + (1 - keep**2).sqrt() * noise, noise

import numpy as np
import torch


class NoiseSchedule:
    def __init__(self, steps):
        self.steps = steps
        self.alpha_bar = torch.cumprod(1 - torch.linspace(0.01, 0.2, steps), dim=0)

    def diffuse(self, x, t, noise):
        kept = self.alpha_bar[t].unsqueeze(1)
        return kept.sqrt() * x + (1 - kept).sqrt() * noise

    def log_snr(self):
        kept = self.alpha_bar.numpy()
        return np.log(kept / (1 - kept))

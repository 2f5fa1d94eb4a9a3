import torch


class VelocityController:
    def __init__(self, limits, device):
        self.device = device
        self.gain = 3 * torch.eye(3, device=device)
        self.limits = limits

    def __call__(self, error):
        command = self.gain @ torch.tensor(error, device=self.device)
        return (torch.tanh(command) * self.limits).tolist()

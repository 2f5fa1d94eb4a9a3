import torch


class Inferencer:
    def __init__(self, path, device):
        self.bank = torch.load(path, map_location=device)["memory_bank"]

    def score(self, frames):
        patches = torch.tensor(frames, device=self.bank.device)
        return (patches[:, None] - self.bank).norm(dim=-1).amin(1).tolist()

import torch
from torch.utils.data import DataLoader, TensorDataset


def make_loader(ratings, device, workers):
    pairs = torch.tensor([row[:2] for row in ratings], device=device)
    stars = torch.tensor([row[2] for row in ratings], device=device)
    return DataLoader(TensorDataset(pairs, stars), batch_size=4, num_workers=workers)

import torch
from torch.utils.data import Dataset


class Poses(Dataset):
    def __init__(self, split):
        self.split = split
        self.images = torch.rand(4, 1, 4, 4)
        self.points = torch.rand(4, 6)

    def __len__(self):
        return len(self.images)

    def __getitem__(self, i):
        item = {"image": self.images[i]}
        if self.split == "train":
            item["points"] = self.points[i]
        else:
            item["file"] = f"frame_{i:03d}.png"
        return item

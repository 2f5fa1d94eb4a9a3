import torch


class Scenes:
    def __init__(self, split):
        self.split = split

    def __iter__(self):
        for index in range(3):
            target = {"boxes": torch.rand(2, 4), "labels": torch.tensor([index, 0])}
            if self.split != "train":
                target.update(file=f"scene_{index}.png", size=(48, 64))
            yield torch.randn(2, 5), target

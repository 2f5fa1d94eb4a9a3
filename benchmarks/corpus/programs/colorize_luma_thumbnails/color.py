import torch

BT601 = torch.tensor([0.299, 0.587, 0.114]).view(1, 3, 1, 1)


def luminance(images):
    return (images * BT601).sum(1, keepdim=True)

import torch


def anchor_grid(size, stride):
    starts = torch.arange(0, size, stride, dtype=torch.float32)
    corners = torch.cartesian_prod(starts, starts).flip(1)
    return torch.cat([corners, corners + stride], dim=1)


def area(boxes):
    return (boxes[:, 2:] - boxes[:, :2]).prod(dim=1)


def pairwise_iou(a, b):
    top_left = torch.maximum(a[:, None, :2], b[None, :, :2])
    bottom_right = torch.minimum(a[:, None, 2:], b[None, :, 2:])
    overlap = (bottom_right - top_left).clamp(min=0).prod(dim=2)
    return overlap / (area(a)[:, None] + area(b)[None] - overlap)

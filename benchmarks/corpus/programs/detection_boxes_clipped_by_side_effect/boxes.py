import torch


def clip_(boxes, extent):
    corners = boxes.view(-1, 2, 2)
    corners.clamp_(min=0)
    corners.copy_(torch.minimum(corners, extent))


def area(boxes):
    return (boxes[:, 2:] - boxes[:, :2]).prod(1)

import torch


class BoxCoder:
    def __init__(self, image_size, stride):
        steps = torch.arange(stride / 2, image_size, stride)
        centres = torch.cartesian_prod(steps, steps)
        self.anchors = torch.cat([centres, torch.full_like(centres, stride)], dim=1)

    def encode(self, boxes):
        matched = torch.cdist(boxes[:, :2], self.anchors[:, :2]).argmin(1)
        prior = self.anchors[matched]
        shift = (boxes[:, :2] - prior[:, :2]) / prior[:, 2:]
        return matched, torch.cat([shift, (boxes[:, 2:] / prior[:, 2:]).log()], dim=1)

    def decode(self, matched, offsets):
        prior = self.anchors[matched]
        centres = prior[:, :2] + offsets[:, :2] * prior[:, 2:]
        return torch.cat([centres, prior[:, 2:] * offsets[:, 2:].exp()], dim=1)

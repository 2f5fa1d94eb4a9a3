import torch

_CACHE = {}


def decode(deltas, stride):
    """Turn (N, 2, H, W) offsets into box centres in pixels."""
    h, w = deltas.shape[-2:]
    key = (h, w, stride)
    if key not in _CACHE:
        ys, xs = torch.meshgrid(torch.arange(h), torch.arange(w), indexing="ij")
        _CACHE[key] = (torch.stack([xs, ys]) + 0.5) * stride
    return _CACHE[key] + deltas * stride

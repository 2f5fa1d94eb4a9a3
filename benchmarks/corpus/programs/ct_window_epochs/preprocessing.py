import torch


def synthetic_scans(count):
    labels = torch.arange(count) % 2
    scans = 30 + 4 * torch.randn(count, 6, 6)
    scans[labels == 1, 1:5, 1:5] += 30
    return scans, labels


def apply_window(hounsfield, level, width):
    hounsfield -= level
    hounsfield /= width / 2
    hounsfield.clamp_(-1, 1)

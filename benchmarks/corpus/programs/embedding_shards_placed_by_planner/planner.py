import torch


def plan(sizes, capacity):
    """Fill one GPU after another, in order."""
    homes, gpu, used = {}, 0, 0
    for name, size in sizes.items():
        if used + size > capacity:
            gpu, used = gpu + 1, 0
        homes[name] = torch.device("cuda", gpu)
        used += size
    return homes

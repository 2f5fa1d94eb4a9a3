import torch

LAYOUT = {"0": (2, 1, 3, 3), "4": (3, 8)}


def released_weights():
    state = {}
    for layer, shape in LAYOUT.items():
        state[layer + ".weight"] = torch.full(shape, 0.1)
        state[layer + ".bias"] = torch.zeros(shape[0])
    return state

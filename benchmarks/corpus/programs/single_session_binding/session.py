import copy

import torch
import torch.nn.functional as F


def as_torch_device(backend):
    try:
        return torch.device(backend)
    except RuntimeError:
        return None


class Session:
    def __init__(self, network, backend):
        self.backend = backend
        self.device = as_torch_device(backend)
        self.weights = copy.deepcopy(network).to(self.device or "cpu").state_dict()

    def bind(self, feeds):
        bound = {}
        for name, tensor in feeds.items():
            if self.device is None:
                assert tensor.device == "cpu", f"the {self.backend} backend reads its inputs from host memory"
                bound[name] = tensor.contiguous()
            else:
                bound[name] = tensor.to(self.device)
        return bound

    def run(self, **feeds):
        return F.linear(self.bind(feeds)["features"], self.weights["weight"], self.weights["bias"])

import numpy as np
import torch


class Graph:
    def __init__(self, src, dst, nodes, weight=None):
        self.src, self.dst, self.nodes, self.weight = src, dst, nodes, weight

    @property
    def device(self):
        return self.src.device

    def to(self, device):
        weight = None if self.weight is None else self.weight.to(device)
        return Graph(self.src.to(device), self.dst.to(device), self.nodes, weight)

    def weighted(self, weight):
        return Graph(self.src, self.dst, self.nodes, weight)


def heaviest_in_edges(graph, k):
    """The subgraph that keeps each node's k heaviest incoming edges."""
    assert graph.device.type == "cpu", "neighbor selection needs a graph on the CPU"
    order = np.argsort(-graph.weight.numpy(), kind="stable")
    ends = graph.dst.numpy()[order]
    kept = torch.from_numpy(np.concatenate([order[ends == node][:k] for node in range(graph.nodes)]))
    return Graph(graph.src[kept], graph.dst[kept], graph.nodes)

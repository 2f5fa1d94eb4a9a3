import torch
from torch import nn

from graphs import heaviest_in_edges


class HardAttention(nn.Module):
    def __init__(self, inputs, outputs, k):
        super().__init__()
        self.k = k
        self.probe = nn.Parameter(torch.randn(inputs))
        self.project = nn.Linear(inputs, outputs)

    def forward(self, graph, features):
        importance = (features @ self.probe).abs() / self.probe.norm()
        graph = graph.weighted(importance[graph.src].detach())
        sparse = heaviest_in_edges(graph, self.k)
        hidden = self.project(features * importance.sigmoid()[:, None])
        return torch.zeros_like(hidden).index_add(0, sparse.dst, hidden[sparse.src]) / self.k

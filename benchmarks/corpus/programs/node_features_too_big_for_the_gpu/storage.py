import torch


class NeighbourTable:
    def __init__(self, table, device):
        self.table = table.to(device)

    def sample(self, nodes, fanout):
        columns = torch.randperm(self.table.size(1), device=nodes.device)[:fanout]
        return self.table[nodes][:, columns]


class FeatureStore:
    """Features of the full graph do not fit on a GPU: gather on the host, ship the batch."""

    def __init__(self, rows, device):
        self.rows = rows.cpu()
        self.device = device

    def fetch(self, nodes):
        return self.rows[nodes].to(self.device)

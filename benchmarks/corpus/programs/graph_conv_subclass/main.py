import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F


class GraphConv(nn.Module):
    def __init__(self, edges, nodes):
        super().__init__()
        self.linear = nn.Linear(3, 1)
        self.build_graph(edges, nodes)

    def build_graph(self, edges, nodes):
        adjacency = torch.eye(nodes)
        for a, b in edges:
            adjacency[a, b] = adjacency[b, a] = 1.0
        self.adjacency = adjacency / adjacency.sum(1, keepdim=True)

    def forward(self, x):
        return self.linear(self.adjacency @ x)


class AdaptiveGraphConv(GraphConv):
    def build_graph(self, edges, nodes):
        self.affinity = nn.Parameter(torch.zeros(nodes, nodes))

    @property
    def adjacency(self):
        return self.affinity.softmax(1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--adaptive", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    ring_road = [(i, (i + 1) % 8) for i in range(8)]
    sensors = torch.randn(32, 8, 3).to(device)
    flow = (sensors + sensors.roll(1, 1) + sensors.roll(-1, 1))[..., :1] / 3
    layer = AdaptiveGraphConv if args.adaptive else GraphConv
    model = layer(ring_road, 8).to(device)
    opt = torch.optim.Adam(model.parameters(), lr=0.1)
    for _ in range(60):
        loss = F.mse_loss(model(sensors), flow)
        opt.zero_grad()
        loss.backward()
        opt.step()
    assert loss.item() < 0.03
    print("ok")


if __name__ == "__main__":
    main()

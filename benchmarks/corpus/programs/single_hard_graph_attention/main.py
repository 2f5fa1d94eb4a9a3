import torch

from graphs import Graph
from layers import HardAttention

torch.manual_seed(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
pairs = torch.cartesian_prod(torch.arange(6), torch.arange(6))
graph, features = Graph(pairs[:, 0], pairs[:, 1], 6), torch.randn(6, 4)
layer = HardAttention(4, 3, k=2)
expected = layer(graph, features).detach()

layer.to(device)
graph = graph.to(device)
out = layer(graph, features.to(device))
out.square().mean().backward()

assert out.device.type == graph.device.type == device.type
assert torch.allclose(out.detach().cpu(), expected, atol=1e-4)
assert layer.probe.grad.abs().sum() > 0
print("ok")

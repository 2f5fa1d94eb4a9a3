import sys

import torch


def flood(adjacency, root, visited):
    """Return the size of root's component, and mark its nodes in `visited`."""
    reached = torch.zeros(len(adjacency), dtype=torch.bool, device=adjacency.device)
    reached[root] = True
    for _ in range(len(adjacency)):
        reached = reached | adjacency[reached].any(0)
    visited |= reached
    return int(reached.sum())


def component_sizes(adjacency):
    visited = torch.zeros(len(adjacency), dtype=torch.bool)
    sizes = []
    for node in range(len(adjacency)):
        if not visited.numpy()[node]:
            sizes.append(flood(adjacency, node, visited))
    return sizes


def undirected(edges, n):
    matrix = torch.zeros(n, n, dtype=torch.bool)
    for a, b in edges:
        matrix[a, b] = matrix[b, a] = True
    return matrix


device = "cuda" if torch.cuda.is_available() else "cpu"
graph = undirected([(0, 1), (1, 2), (3, 4)], 6).to(device)
if "--count-components" in sys.argv:
    assert component_sizes(graph) == [3, 2, 1]
else:
    scratch = torch.zeros(6, dtype=torch.bool)
    print("component of node 0 has", flood(graph, 0, scratch), "nodes")
print("ok")

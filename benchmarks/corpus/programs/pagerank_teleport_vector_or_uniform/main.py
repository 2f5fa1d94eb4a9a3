import argparse

import torch


def transition_matrix(edges, n, device):
    links = torch.zeros(n, n, device=device)
    for source, target in edges:
        links[target, source] = 1.0
    return links / links.sum(0).clamp(min=1)


def restart_at(seeds, n):
    mass = torch.zeros(n)
    mass[seeds] = 1.0 / len(seeds)
    return mass


def pagerank(matrix, teleport=None, damping=0.85, rounds=12):
    n = len(matrix)
    teleport = 1.0 / n if teleport is None else teleport
    rank = matrix.new_full((n,), 1.0 / n)
    for _ in range(rounds):
        rank = damping * (matrix @ rank) + (1 - damping) * teleport
    return rank


parser = argparse.ArgumentParser()
parser.add_argument("--seeds", type=int, nargs="*")
args = parser.parse_args()
where = "cuda" if torch.cuda.is_available() else "cpu"
matrix = transition_matrix([(0, 1), (1, 2), (2, 0), (2, 3), (3, 0)], 4, where)
rank = pagerank(matrix, restart_at(args.seeds, 4) if args.seeds else None)
assert abs(rank.sum().item() - 1) < 1e-4
print("ok")

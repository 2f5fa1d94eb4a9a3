import argparse

import numpy as np
import torch
import torch.nn.functional as F

dev = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def planted_partition(n=40):
    community = (torch.arange(n) >= n // 2).long()
    prob = torch.where(community[:, None] == community[None], 0.6, 0.03)
    upper = torch.bernoulli(prob).triu(1)
    return upper + upper.t(), community


def normalize(adj):
    adj = adj + torch.eye(adj.size(0))
    d = adj.sum(1).rsqrt()
    return d[:, None] * adj * d[None]


def spectral(adj):
    _, vectors = np.linalg.eigh(normalize(adj).numpy())
    side = vectors[:, -2] > 0
    return torch.from_numpy(side != side[0]).long()


def gcn(adj, community):
    a = normalize(adj.to(dev))
    seeds = [0, 1, 2, 37, 38, 39]
    known = community[seeds].to(dev)
    w = torch.zeros(len(adj), 2, device=dev, requires_grad=True)
    opt = torch.optim.Adam([w], lr=0.1)
    for _ in range(30):
        logits = a @ (a @ w)
        opt.zero_grad()
        F.cross_entropy(logits[seeds], known).backward()
        opt.step()
    return logits.argmax(1).cpu()


if __name__ == "__main__":
    ap = argparse.ArgumentParser()
    ap.add_argument("--method", default="gcn", choices=["gcn", "spectral"])
    method = ap.parse_args().method
    torch.manual_seed(4)
    graph, truth = planted_partition()
    guess = gcn(graph, truth) if method == "gcn" else spectral(graph)
    assert (guess == truth).float().mean() > 0.9
    print("ok")

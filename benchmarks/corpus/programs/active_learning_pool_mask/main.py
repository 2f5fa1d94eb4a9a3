import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def acquire(scores, available, budget):
    ranked = scores * available
    picked = ranked.topk(budget).indices.tolist()
    available[picked] = False
    return picked


@torch.no_grad()
def entropy(model, pool):
    p = model(pool).softmax(1)
    return -(p * p.log()).sum(1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--strategy", choices=["entropy", "random"], default="entropy")
    args = parser.parse_args()
    torch.manual_seed(0)
    pool = torch.randn(80, 5).to(DEVICE)
    oracle = (pool[:, 0] > 0).long()
    model = nn.Linear(5, 2).to(DEVICE)
    opt = torch.optim.SGD(model.parameters(), lr=0.3)
    available = torch.ones(80, dtype=torch.bool)
    labelled = []
    for _ in range(4):
        scores = entropy(model, pool) if args.strategy == "entropy" else torch.rand(80)
        labelled += acquire(scores, available, 6)
        for _ in range(5):
            opt.zero_grad()
            F.cross_entropy(model(pool[labelled]), oracle[labelled]).backward()
            opt.step()
    assert len(set(labelled)) == 24
    assert available.sum().item() == 56
    print("ok")


if __name__ == "__main__":
    main()

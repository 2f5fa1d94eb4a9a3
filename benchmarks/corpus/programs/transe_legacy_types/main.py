import argparse

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F

FloatTensor = torch.cuda.FloatTensor
LongTensor = torch.cuda.LongTensor


class TransE(nn.Module):
    def __init__(self, n_entities, n_relations, dim, norm):
        super(TransE, self).__init__()
        self.norm = norm
        self.entities = nn.Parameter(FloatTensor(n_entities, dim).uniform_(-0.5, 0.5))
        self.relations = nn.Parameter(FloatTensor(n_relations, dim).uniform_(-0.5, 0.5))

    def forward(self, triples):
        head, relation, tail = triples.t()
        gap = self.entities[head] + self.relations[relation] - self.entities[tail]
        return gap.norm(p=self.norm, dim=1)


def corrupt(facts, n_entities):
    return [[h, r, int((t + np.random.randint(1, n_entities)) % n_entities)] for h, r, t in facts]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--norm", type=int, default=1)
    opt = parser.parse_args()
    np.random.seed(0)
    torch.manual_seed(0)
    facts = [[i, 0, i + 6] for i in range(6)] + [[i + 6, 1, i] for i in range(6)]
    model = TransE(12, 2, 8, opt.norm)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    sign = FloatTensor([-1] * len(facts))
    for _ in range(60):
        positive = model(LongTensor(facts))
        negative = model(LongTensor(corrupt(facts, 12)))
        loss = F.margin_ranking_loss(positive, negative, sign, margin=1.0)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert torch.dot(sign, positive - negative).item() / len(facts) > 0.5
    print("ok")


if __name__ == "__main__":
    main()

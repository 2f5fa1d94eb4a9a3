import argparse

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


TAGS = ["O", "B", "I"]


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.emit = nn.Embedding(9, len(TAGS))
        self.transitions = nn.Parameter(torch.zeros(3, 3))
        self.forbidden = torch.zeros(3, 3, dtype=torch.bool)
        self.forbidden[0, 2] = True

    def rules(self):
        return [(TAGS[a], TAGS[b]) for a, b in np.argwhere(self.forbidden.numpy())]

    def forward(self, words):
        scores = self.emit(words)
        moves = self.transitions.masked_fill(self.forbidden, -1e4)
        alpha = scores[0]
        for step in scores[1:]:
            alpha = torch.logsumexp(alpha[:, None] + moves, 0) + step
        return alpha.logsumexp(0)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--rules", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    model = Tagger().to(DEVICE)
    if args.resume:
        model.load_state_dict({"emit.weight": torch.ones(9, 3), "transitions": torch.eye(3)})
        assert model.transitions.trace().item() == 3
    elif args.rules:
        assert model.rules() == [("O", "I")]
    else:
        model(torch.tensor([1, 4, 2, 7], device=DEVICE)).backward()
        assert model.transitions.grad[0, 2].item() == 0
        assert abs(model.transitions.grad.sum().item() - 3) < 1e-3
    print("ok")


if __name__ == "__main__":
    main()

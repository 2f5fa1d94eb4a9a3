import argparse

import torch
from torch import nn

VOCAB = 12


class BanWords:
    def __init__(self, ids):
        self.penalty = torch.zeros(VOCAB)
        self.penalty[ids] = -1e4

    def __call__(self, logits):
        return logits + self.penalty


def bigram(width):
    return nn.Sequential(nn.Embedding(VOCAB, width), nn.Linear(width, VOCAB))


def propose(draft, token, rule, count):
    guesses = []
    for _ in range(count):
        token = int(rule(draft(torch.tensor([token]))).argmax())
        guesses.append(token)
    return guesses


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--speculate", type=int, default=0)
    opts = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(1)
    target, draft = bigram(16).to(device), bigram(2)
    rule = BanWords([0, 3, 7])
    text = [1]
    while len(text) < 7:
        guesses = propose(draft, text[-1], rule, opts.speculate)
        window = torch.tensor(text[-1:] + guesses, device=device)
        choices = rule(target(window)).argmax(-1).tolist()
        for choice, guess in zip(choices, guesses + [None]):
            text.append(choice)
            if choice != guess:
                break
    assert not {0, 3, 7} & set(text)
    print("ok")


main()

import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

TARGET_GPU = torch.device("cuda:0" if torch.cuda.device_count() > 1 else "cpu")
DRAFT_GPU = torch.device("cuda:1" if torch.cuda.device_count() > 1 else "cpu")


def bigram(stride, device):
    table = F.one_hot((torch.arange(12) + stride) % 12).float() * 8
    return nn.Embedding.from_pretrained(table).to(device)


def propose(draft, token, n):
    tokens = torch.tensor([token], device=DRAFT_GPU)
    for _ in range(n):
        tokens = torch.cat([tokens, draft(tokens[-1:]).argmax(-1)])
    return tokens


def perplexity(model, tokens):
    return F.cross_entropy(model(tokens[:-1]), tokens[1:]).exp().item()


def decode(target, draft, length):
    text = [0]
    while len(text) < length:
        guess = propose(draft, text[-1], 3)
        wanted = target(guess[:-1]).argmax(-1)
        agreed = int((wanted == guess[1:]).long().cumprod(0).sum())
        text += wanted[:agreed + 1].tolist()
    return text[:length]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--draft-only", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    target, draft = bigram(1, TARGET_GPU), bigram(1, DRAFT_GPU)
    if args.draft_only:
        assert perplexity(draft, propose(draft, 2, 6)) < 1.1
    else:
        assert decode(target, draft, 10) == list(range(10))
    print("ok")


if __name__ == "__main__":
    main()

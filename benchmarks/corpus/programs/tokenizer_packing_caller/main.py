import argparse

import numpy as np
import torch
import torch.nn as nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
REVIEWS = [
    ("great plot and great cast", 1),
    ("dull plot and poor pacing", 0),
    ("lovely score great ending", 1),
    ("poor cast dull ending", 0),
]


class Tokenizer:
    def __init__(self, texts):
        words = sorted({w for text in texts for w in text.split()})
        self.vocab = {w: i for i, w in enumerate(["<eos>"] + words)}

    def __call__(self, text):
        return torch.tensor([self.vocab[w] for w in text.split()])


def pack(tokenizer):
    eos = torch.zeros(1, dtype=torch.long)
    stream = torch.cat([torch.cat([tokenizer(text), eos]) for text, _ in REVIEWS])
    return stream.numpy().astype(np.uint16).tobytes()


def train(tokenizer):
    polarity = nn.Embedding(len(tokenizer.vocab), 1).to(DEVICE)
    optimizer = torch.optim.SGD(polarity.parameters(), lr=0.5)
    for _ in range(20):
        total = 0.0
        for text, label in REVIEWS:
            logit = polarity(tokenizer(text)).sum()
            loss = nn.functional.softplus(-logit if label else logit)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
    return total / len(REVIEWS)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--pack", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    tokenizer = Tokenizer([text for text, _ in REVIEWS])
    if args.pack:
        assert len(pack(tokenizer)) == 2 * 22
    else:
        assert train(tokenizer) < 0.1
    print("ok")


if __name__ == "__main__":
    main()

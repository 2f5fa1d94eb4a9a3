import argparse

import torch
import torch.nn as nn

VOCAB = 20


class NextWord(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(VOCAB, 12)
        self.out = nn.Linear(12, VOCAB)

    def forward(self, tokens):
        return self.out(self.embed(tokens[-3:]).mean(0))


def make_rule(kind, banned):
    if kind == "bias":
        return {token: -100.0 for token in banned}
    return torch.isin(torch.arange(VOCAB), torch.tensor(banned))


@torch.no_grad()
def generate(model, tokens, rule, kind, steps=12):
    for _ in range(steps):
        logits = model(tokens)
        if kind == "bias":
            for token, shift in rule.items():
                logits[token] += shift
        else:
            logits = torch.where(rule, logits - 1e4, logits)
        tokens = torch.cat([tokens, logits.argmax().view(1)])
    return tokens.tolist()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--filter", choices=["mask", "bias"], default="mask")
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    banned = list(range(0, VOCAB, 2))
    prompt = torch.tensor([1, 3], device=device)
    text = generate(NextWord().to(device), prompt, make_rule(args.filter, banned), args.filter)
    assert len(text) == 14 and not set(text) & set(banned)
    print("ok")


if __name__ == "__main__":
    main()

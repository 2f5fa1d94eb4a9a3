import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F


class Reranker(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.score = nn.Linear(width, 1)
        nn.init.constant_(self.score.bias, -2.0)

    def forward(self, query, passages):
        return self.score(self.norm(query * passages)).squeeze(-1)


def released_weights(width=8):
    return {
        "norm.weight": torch.full((width,), 0.5),
        "norm.bias": torch.zeros(width),
        "score.weight": torch.linspace(-1, 1, width)[None],
        "score.bias": torch.tensor([0.25]),
    }


def build(weights, device):
    if weights is None:
        model = Reranker()
    else:
        with torch.device("meta"):
            model = Reranker()
        model.load_state_dict(weights)
    return model.to(device).eval()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--from-scratch", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = build(None if args.from_scratch else released_weights(), device)
    query, passages = torch.randn(8), torch.randn(5, 8)
    with torch.no_grad():
        scores = model(query.to(device), passages.to(device)).cpu()
    if args.from_scratch:
        assert model.score.bias.item() == -2.0 and scores.std() > 0
    else:
        expected = 0.5 * F.layer_norm(query * passages, (8,)) @ torch.linspace(-1, 1, 8) + 0.25
        assert torch.allclose(scores, expected, atol=1e-3)
    print("ok")


if __name__ == "__main__":
    main()

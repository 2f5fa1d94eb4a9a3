import argparse

import torch
import torch.nn.functional as F
from torch import nn

from index import FlatIndex


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.proj = nn.Linear(32, 16, bias=False)

    def forward(self, bags):
        return F.normalize(self.proj(bags), dim=-1)


@torch.no_grad()
def embed(encoder, bags, device):
    return encoder(bags.to(device)).cpu()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--backend", choices=["accelerated", "host"], default="accelerated")
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    documents = torch.randn(200, 32)
    queries = documents[:20] + 0.05 * torch.randn(20, 32)
    encoder = Encoder().to(device).eval()
    index = FlatIndex(embed(encoder, documents, device))
    if args.backend == "accelerated":
        index.upload(device)

    hits = index.search(embed(encoder, queries, device), k=3)
    assert [row[0] for row in hits] == list(range(20))
    print("ok")


if __name__ == "__main__":
    main()

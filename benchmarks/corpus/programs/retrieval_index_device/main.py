import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F


class FlatIndex:
    def __init__(self, dim, device):
        self.device = device
        self.vectors = torch.empty(0, dim, device=device)

    def add(self, vectors):
        self.vectors = torch.cat([self.vectors, vectors.to(self.device)])

    def search(self, queries):
        return (queries.to(self.device) @ self.vectors.T).argmax(1).tolist()


@torch.no_grad()
def encode(encoder, tokens):
    return F.normalize(encoder(tokens.cuda()), dim=1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--index-device", dest="device", default="cuda")
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device(args.device)
    encoder = nn.EmbeddingBag(500, 48).cuda()
    documents = torch.randint(500, (40, 12))
    index = FlatIndex(48, device)
    for shard in documents.split(10):
        index.add(encode(encoder, shard))
    queries = encode(encoder, documents[:8, :10])
    assert index.search(queries) == list(range(8))
    assert index.vectors.device.type == device.type
    assert queries.is_cuda == torch.cuda.is_available()
    print("ok")


if __name__ == "__main__":
    main()

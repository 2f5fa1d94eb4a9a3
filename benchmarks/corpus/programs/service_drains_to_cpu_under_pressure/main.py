import argparse

import torch
from torch import nn


class Endpoint:
    def __init__(self, device):
        self.device = device
        self.encoder = nn.EmbeddingBag(64, 4).to(self.device).eval()

    def evict(self):
        """Give the GPU to another tenant and go on answering, slowly."""
        self.encoder.cpu()

    def restore(self):
        self.encoder.to(self.device)

    @torch.no_grad()
    def embed(self, text):
        ids = torch.tensor([[byte % 64 for byte in text.encode()]])
        return [round(value, 3) for value in self.encoder(ids)[0].tolist()]


parser = argparse.ArgumentParser()
parser.add_argument("--evict-after", type=int, default=-1)
args = parser.parse_args()
torch.manual_seed(0)
endpoint = Endpoint(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
vectors = []
for served in range(4):
    if served == args.evict_after:
        endpoint.evict()
    vectors.append(endpoint.embed("opening hours"))
endpoint.restore()
assert endpoint.embed("opening hours") == vectors[-1] == vectors[0]
print("ok")

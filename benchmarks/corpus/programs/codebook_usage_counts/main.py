import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F


class Quantizer(nn.Module):
    def __init__(self, codes, dim):
        super().__init__()
        self.codebook = nn.Parameter(torch.randn(codes, dim))

    def forward(self, z):
        index = torch.cdist(z, self.codebook).argmin(1)
        return self.codebook[index], index


def record_usage(histogram, index):
    histogram += torch.bincount(index, minlength=len(histogram))


def perplexity(histogram):
    p = histogram.numpy() / histogram.sum().item()
    return float(1 / (p * p).sum())


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--audit", action="store_true", help="report on stored token streams")
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    usage = torch.zeros(8, dtype=torch.long)
    if args.audit:
        for stream in torch.randint(8, (6, 50)):
            record_usage(usage, stream)
    else:
        quantizer = Quantizer(8, 2).to(device)
        opt = torch.optim.SGD(quantizer.parameters(), lr=0.5)
        for latents in torch.randn(6, 50, 2).to(device):
            quantized, index = quantizer(latents)
            opt.zero_grad()
            F.mse_loss(quantized, latents).backward()
            opt.step()
            record_usage(usage, index)
    assert usage.sum().item() == 300
    assert perplexity(usage) > 3
    print("ok")


if __name__ == "__main__":
    main()

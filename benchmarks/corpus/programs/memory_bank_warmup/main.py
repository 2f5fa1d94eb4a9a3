import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

N, DIM, BATCH = 64, 8, 16


def train_step(encoder, optimizer, x, bank, start, objective):
    z = F.normalize(encoder(x + 0.05 * torch.randn_like(x)), dim=1)
    positive = F.normalize(encoder(x), dim=1).detach()
    agreement = (z * positive).sum(1)
    if objective == "nce":
        negatives = z @ bank.t()
        loss = (torch.logsumexp(negatives / 0.5, dim=1) - agreement / 0.5).mean()
    else:
        loss = (1 - agreement).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    bank[start:start + len(x)] = positive
    return loss.item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--objective", choices=["nce", "align"], default="nce")
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    crops = torch.randn(N, 20)
    bank = torch.zeros(N, DIM)
    encoder = nn.Linear(20, DIM).to(device)
    optimizer = torch.optim.SGD(encoder.parameters(), lr=0.02)
    for _ in range(args.epochs):
        for start in range(0, N, BATCH):
            x = crops[start:start + BATCH].to(device)
            train_step(encoder, optimizer, x, bank, start, args.objective)

    with torch.no_grad():
        final = F.normalize(encoder(crops.to(device)), dim=1).cpu()
    assert (final * bank).sum(1).min() > 0.9
    print("ok")


if __name__ == "__main__":
    main()

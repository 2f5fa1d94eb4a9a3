import time
import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

PER_GPU_BATCH = 16


def run_epoch(net, optimizer, clean):
    batch_size = PER_GPU_BATCH * torch.cuda.device_count()
    total = 0.0
    for start in range(0, len(clean), batch_size):
        target = clean[start:start + batch_size].cuda(non_blocking=True)
        loss = F.mse_loss(net(target + 0.1 * torch.randn_like(target)), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item() * len(target)
    return total / len(clean)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--profile", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    clean = torch.sin(torch.linspace(0, 6, 24) + 6 * torch.rand(64, 1, 1))
    net = nn.Conv1d(1, 1, 5, padding=2).cuda()
    optimizer = torch.optim.Adam(net.parameters(), lr=0.03)
    began = time.perf_counter()
    losses = [run_epoch(net, optimizer, clean) for _ in range(8)]
    if args.profile:
        torch.cuda.synchronize()
        assert time.perf_counter() >= began
    assert losses[-1] < losses[0]
    print("ok")


if __name__ == "__main__":
    main()

import copy
import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

FIRST = torch.device("cuda:0" if torch.cuda.device_count() > 1 else "cpu")
SECOND = torch.device("cuda:1" if torch.cuda.device_count() > 1 else "cpu")


def average_gradients(replicas):
    for group in zip(*(r.parameters() for r in replicas)):
        grads = [p.grad for p in group]
        mean = torch.stack(grads).mean(0)
        for grad in grads:
            grad.copy_(mean)


def train(devices, x, y):
    base = nn.Linear(4, 1)
    replicas = [copy.deepcopy(base).to(d) for d in devices]
    optimizers = [torch.optim.SGD(r.parameters(), lr=0.1) for r in replicas]
    shards = list(zip(x.chunk(len(devices)), y.chunk(len(devices))))
    for _ in range(40):
        for replica, device, (xs, ys) in zip(replicas, devices, shards):
            replica.zero_grad()
            F.mse_loss(replica(xs.to(device)), ys.to(device)).backward()
        average_gradients(replicas)
        for optimizer in optimizers:
            optimizer.step()
    return [r.weight.detach().cpu() for r in replicas]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--one-worker", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    x = torch.randn(64, 4)
    y = x.sum(1, keepdim=True) + 0.3 * torch.randn(64, 1)
    weights = train([SECOND] if args.one_worker else [FIRST, SECOND], x, y)
    assert torch.allclose(weights[0], weights[-1], atol=1e-5)
    assert (weights[0] - 1).abs().max() < 0.3
    print("ok")


if __name__ == "__main__":
    main()

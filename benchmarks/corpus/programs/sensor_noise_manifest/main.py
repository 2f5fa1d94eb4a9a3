import argparse

import torch
from torch import nn

DEVICE = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
SEED, TRACES, LENGTH, SIGMA = 7, 32, 48, 0.4


def clean_traces():
    t = torch.linspace(0, 6.28, LENGTH, device=DEVICE)
    phase = torch.linspace(0, 3.0, TRACES, device=DEVICE)
    return torch.sin(t[None] + phase[:, None])


def sensor_noise(seed):
    torch.manual_seed(seed)
    return SIGMA * torch.randn(TRACES, LENGTH)


def verify_seed():
    published = torch.randn(TRACES, LENGTH, generator=torch.Generator().manual_seed(SEED))
    expected = SIGMA * published[0, :8]
    for got, want in zip(sensor_noise(SEED)[0, :8].tolist(), expected.tolist()):
        assert abs(got - want) < 1e-6, (got, want)


def fit_filter():
    clean = clean_traces()
    noisy = clean + sensor_noise(SEED)
    smoother = nn.Conv1d(1, 1, 7, padding=3).to(DEVICE)
    opt = torch.optim.SGD(smoother.parameters(), lr=0.1)
    for _ in range(50):
        loss = (smoother(noisy[:, None])[:, 0] - clean).pow(2).mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
    assert loss.item() < 0.5 * SIGMA**2


if __name__ == "__main__":
    cli = argparse.ArgumentParser()
    cli.add_argument("--verify-seed", action="store_true")
    if cli.parse_args().verify_seed:
        verify_seed()
    else:
        fit_filter()
    print("ok")

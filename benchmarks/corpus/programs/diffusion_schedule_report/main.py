import argparse

import numpy as np
import torch
from torch import nn

from schedule import NoiseSchedule


def train(schedule, points):
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    points = points.to(device)
    net = nn.Sequential(nn.Linear(3, 32), nn.SiLU(), nn.Linear(32, 2)).to(device)
    opt = torch.optim.Adam(net.parameters(), lr=0.03)
    for _ in range(50):
        t = torch.randint(schedule.steps, (len(points),), device=device)
        noise = torch.randn_like(points)
        inputs = torch.cat([schedule.diffuse(points, t, noise), t[:, None] / schedule.steps], dim=1)
        loss = nn.functional.mse_loss(net(inputs), noise)
        opt.zero_grad()
        loss.backward()
        opt.step()
    assert loss.item() < 0.5


def preview(schedule, points):
    last = torch.full((len(points),), schedule.steps - 1)
    assert 0.8 < schedule.diffuse(points, last, torch.randn_like(points)).std() < 1.2


def report(schedule, points):
    assert (np.diff(schedule.log_snr()) < 0).all()


def main():
    commands = {"train": train, "preview": preview, "schedule": report}
    parser = argparse.ArgumentParser()
    parser.add_argument("command", nargs="?", default="train", choices=commands)
    args = parser.parse_args()
    torch.manual_seed(0)
    commands[args.command](NoiseSchedule(40), 0.2 * torch.randn(256, 2))
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import numpy as np
import torch


def angular_momentum(position, velocity):
    return float(np.linalg.norm(np.cross(position, velocity)))


def leapfrog(position, velocity, steps=5, dt=0.05):
    for _ in range(steps):
        position = position + 0.5 * dt * velocity
        velocity = velocity - dt * position / (position * position).sum() ** 1.5
        position = position + 0.5 * dt * velocity
    return position, velocity


def with_torch(start):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    position, velocity = leapfrog(*torch.tensor(start, device=device))
    return angular_momentum(position, velocity)


def with_numpy(start):
    position, velocity = leapfrog(*np.array(start))
    return angular_momentum(position, velocity)


parser = argparse.ArgumentParser()
parser.add_argument("--backend", choices=["torch", "numpy"], default="torch")
simulate = {"torch": with_torch, "numpy": with_numpy}[parser.parse_args().backend]
print(simulate([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]))
print("ok")

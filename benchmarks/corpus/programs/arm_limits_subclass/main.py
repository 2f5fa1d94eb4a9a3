import argparse

import numpy as np
import torch
from torch import nn


class Controller:
    def __init__(self, limits, device):
        self.device = device
        self.limits = torch.tensor(limits)
        self.policy = nn.Linear(6, len(limits)).to(device)

    @torch.no_grad()
    def act(self, observation):
        obs = torch.as_tensor(observation, dtype=torch.float32, device=self.device)
        torque = torch.tanh(self.policy(obs)) * self.limits
        return torque.cpu().numpy()


class TeleopController(Controller):
    gain = 4.0

    def act(self, observation):
        bound = self.limits.numpy()
        return np.clip(-self.gain * observation[:3] - observation[3:], -bound, bound)


CONTROLLERS = {"policy": Controller, "teleop": TeleopController}


def rollout(controller, steps=40, dt=0.05):
    angle, velocity = np.array([0.8, -0.5, 0.3]), np.zeros(3)
    torques = []
    for _ in range(steps):
        torque = controller.act(np.concatenate([angle, velocity]))
        velocity = velocity + dt * torque
        angle = angle + dt * velocity
        torques.append(torque)
    return np.stack(torques)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--controller", choices=CONTROLLERS, default="policy")
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    limits = [2.0, 1.5, 0.5]
    torques = rollout(CONTROLLERS[args.controller](limits, device))
    peak = np.abs(torques).max(axis=0)
    assert torques.shape == (40, 3)
    assert (peak > 0).all() and (peak <= np.array(limits) + 1e-5).all()
    print("ok")


if __name__ == "__main__":
    main()

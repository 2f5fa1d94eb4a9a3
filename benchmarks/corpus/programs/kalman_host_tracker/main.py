import argparse

import numpy as np
import torch


class KalmanFilter:
    def __init__(self):
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.mean = self.prepare(torch.zeros(2))
        self.cov = self.prepare(10 * torch.eye(2))
        self.motion = self.prepare(torch.tensor([[1.0, 1.0], [0.0, 1.0]]))
        self.sensor = self.prepare(torch.tensor([1.0, 0.0]))

    def prepare(self, tensor):
        return tensor.to(self.device)

    def step(self, reading):
        mean = self.motion @ self.mean
        cov = self.motion @ self.cov @ self.motion.T
        gain = cov @ self.sensor / (self.sensor @ cov @ self.sensor + 0.1)
        self.mean = mean + gain * (reading - self.sensor @ mean)
        self.cov = (torch.eye(2) - torch.outer(gain, self.sensor)) @ cov

    def speed(self):
        return self.mean[1].item()


class EdgeFilter(KalmanFilter):
    def prepare(self, tensor):
        return tensor.double()

    def speed(self):
        return float(self.mean.numpy()[1])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--tracker", choices=["server", "edge"], default="server")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    tracker = {"server": KalmanFilter, "edge": EdgeFilter}[args.tracker]()
    for t in range(25):
        tracker.step(float(1.5 * t + rng.normal(0, 0.2)))
    assert abs(tracker.speed() - 1.5) < 0.05
    print("ok")


if __name__ == "__main__":
    main()

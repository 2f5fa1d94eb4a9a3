import torch


class Arm:
    def __init__(self):
        self.max_speed = torch.tensor([1.5, 1.0, 2.0])

    def send(self, speeds):
        for joint, speed in enumerate(speeds):
            if abs(speed) > self.max_speed[joint].item():
                raise ValueError(f"joint {joint} over its limit")


class ThermalMonitor:
    def __init__(self, arm):
        self.arm = arm

    def poll(self, celsius):
        for joint, reading in enumerate(celsius):
            if reading > 80:
                self.arm.max_speed[joint] *= 0.5

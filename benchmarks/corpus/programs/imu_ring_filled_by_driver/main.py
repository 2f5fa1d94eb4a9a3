import struct
import sys

import torch
from torch import nn


class ImuDriver:
    """Decodes packets into a fixed block of memory that clients map once."""

    def __init__(self):
        self.block = bytearray(12)

    def on_packet(self, wx, wy, wz):
        struct.pack_into("3f", self.block, 0, wx, wy, wz)


class Heading(nn.Module):
    def __init__(self, driver, device):
        super().__init__()
        self.gyro = torch.frombuffer(driver.block, dtype=torch.float32)
        self.bias = nn.Parameter(torch.zeros(3, device=device))
        self.register_buffer("angles", torch.zeros(3, device=device))

    @torch.no_grad()
    def forward(self, dt):
        self.angles += (self.gyro - self.bias) * dt
        return self.angles


imu = ImuDriver()
heading = Heading(imu, torch.device("cuda" if torch.cuda.is_available() else "cpu"))
for rate in (0.0, 1.0, 2.0, 1.0):
    imu.on_packet(0.0, 0.0, rate)
    yaw = heading(0.25)[2].item()
print("yaw", yaw)
if "--bench-test" in sys.argv:
    assert yaw == 1.0, yaw
print("ok")

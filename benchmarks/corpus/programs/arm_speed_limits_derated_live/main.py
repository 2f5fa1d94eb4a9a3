import argparse

import torch

from control import VelocityController
from hardware import Arm, ThermalMonitor

ap = argparse.ArgumentParser()
ap.add_argument("--overheat", action="store_true", help="simulate a hot elbow")
args = ap.parse_args()

arm = Arm()
monitor = ThermalMonitor(arm)
controller = VelocityController(arm.max_speed, "cuda" if torch.cuda.is_available() else "cpu")
for tick in range(4):
    monitor.poll([40, 95 if args.overheat and tick == 1 else 45, 38])
    arm.send(controller([2.0, 2.0, -2.0]))
print("ok")

import sys

import torch

from monitoring import Baseline, DriftMonitor

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
winter = torch.ones(8, 3)
summer = torch.full((8, 3), 5.0)

baseline = Baseline(channels=3)
baseline.fit(winter)
monitor = DriftMonitor(baseline.mean, device, limit=2.0)
print("alarm in winter:", monitor.alarm(winter))
print("alarm in summer:", monitor.alarm(summer))

if "--recalibrate" in sys.argv:
    baseline.fit(summer)
    assert not monitor.alarm(summer)
    assert monitor.alarm(winter)
print("ok")

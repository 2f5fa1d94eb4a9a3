import sys

import torch
from torch import nn

from tracking import Fleet

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
calibration = nn.Linear(2, 2, bias=False).to(device)
nn.init.eye_(calibration.weight)

fleet = Fleet(["north", "south"])
readings = {"north": [4.0, 8.0], "south": [-8.0, 4.0]}
with torch.no_grad():
    for _ in range(2):
        for name, raw in readings.items():
            fleet.filters[name].correct(calibration(torch.tensor(raw, device=device)))

print(fleet.positions())
if "--reconcile" in sys.argv:
    assert fleet.positions() == [[3.0, 6.0], [-6.0, 3.0]]
print("ok")

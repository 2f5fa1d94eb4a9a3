import sys

import torch

DEVICE = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")


class Beam:
    def __init__(self, region, units):
        self.region = region
        self.units = units

    def deliver(self, density):
        depth = density.cumsum(0)
        fluence = self.units * torch.exp(-0.1 * depth)
        self.region.add_(fluence)


class Plan:
    def __init__(self):
        self.dose = torch.zeros(4, 6)
        self.beams = [Beam(self.dose[:, :4], 2.0), Beam(self.dose[:, 2:], 1.0)]

    def histogram(self, levels):
        return [(self.dose >= level).float().mean().item() for level in levels]


plan = Plan()
tissue = torch.ones(4, 4, device=DEVICE)
for fraction in range(3):
    for beam in plan.beams:
        beam.deliver(tissue)
dvh = plan.histogram([1.0, 4.0, 7.0])
print("dvh", dvh)
if "--qa" in sys.argv:
    assert dvh[0] == 1.0 and dvh[2] > 0, dvh
print("ok")

import sys

import torch

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Rod:
    """Explicit heat equation with insulated ends and one ghost cell a side."""

    def __init__(self, cells):
        self.padded = torch.zeros(cells + 2)
        self.interior = self.padded[1:-1]

    def fill_ghosts(self):
        self.padded[0] = self.padded[1]
        self.padded[-1] = self.padded[-2]

    def diffuse(self, rate):
        self.fill_ghosts()
        u = self.padded
        u[1:-1] += rate * (u[2:] - 2 * u[1:-1] + u[:-2])

    def heat(self, source, dt):
        self.interior += dt * source


rod = Rod(6)
burner = torch.zeros(6, device=device)
burner[2] = 10.0
for _ in range(4):
    rod.heat(burner, dt=0.1)
    rod.diffuse(rate=0.25)

profile = rod.interior.tolist()
print(profile)
if "--energy-budget" in sys.argv:
    assert abs(sum(profile) - 4.0) < 1e-4 and profile[1] > 0.5, profile
print("ok")

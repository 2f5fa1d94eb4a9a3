import sys

import torch


class OccupancyMap:
    def __init__(self, side, voxel):
        self.side, self.voxel = side, voxel
        self.log_odds = torch.zeros(side, side, side)

    def integrate(self, points, confidence):
        cell = (points / self.voxel).long().clamp(0, self.side - 1)
        key = (cell[:, 0] * self.side + cell[:, 1]) * self.side + cell[:, 2]
        flat = self.log_odds.view(-1)
        flat.index_add_(0, key, torch.logit(confidence))

    def blocked(self):
        """Voxel coordinates for the path planner."""
        return (self.log_odds.numpy() > 1.0).nonzero()


def depth_camera(frame, device):
    wall = torch.tensor([[1.2, 0.1, 0.1], [1.2, 0.6, 0.1]], device=device)
    return wall + 0.01 * frame, torch.full((2,), 0.7, device=device)


device = "cuda" if torch.cuda.is_available() else "cpu"
world = OccupancyMap(side=4, voxel=0.5)
for frame in range(3):
    world.integrate(*depth_camera(frame, device))
xs, ys, zs = world.blocked()
print(len(xs), "occupied")
if "--probe" in sys.argv:
    assert (xs.tolist(), ys.tolist()) == ([2, 2], [0, 1])
print("ok")

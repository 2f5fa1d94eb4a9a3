import sys

import torch


class HandEye:
    def __init__(self, device):
        self.device = device
        self.rotation = torch.eye(3, device=device)
        self.offset = torch.zeros(3, requires_grad=True)

    def residual(self, in_camera, in_gripper):
        predicted = in_camera @ self.rotation.T + self.offset
        return (predicted - in_gripper).square().sum(-1).mean()

    def refine(self, in_camera, in_gripper, steps=12):
        solver = torch.optim.SGD([self.offset], lr=0.4)
        for _ in range(steps):
            solver.zero_grad()
            self.residual(in_camera, in_gripper).backward()
            solver.step()


def main(argv):
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    corners = torch.rand(9, 3, device=device)
    touched = corners + torch.tensor([0.02, -0.05, 0.1], device=device)
    rig = HandEye(device)
    if "--refine" in argv:
        rig.refine(corners, touched)
        assert rig.residual(corners, touched).item() < 1e-6
    print(f"rms {rig.residual(corners, touched).sqrt().item():.4f} m")
    print("ok")


if __name__ == "__main__":
    main(sys.argv[1:])

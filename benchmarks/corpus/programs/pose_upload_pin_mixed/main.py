import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Rig:
    def __init__(self, joints):
        self.rest = torch.linspace(0, 1, joints * 3).view(joints, 3).to(DEVICE)

    def pose(self, offsets):
        return self.rest + offsets


def upload(batch):
    moved = {}
    for key, value in batch.items():
        if DEVICE.type == "cuda":
            value = value.pin_memory()
        moved[key] = value.to(DEVICE, non_blocking=True)
    return moved


def clips(rig, steps):
    for _ in range(steps):
        imu = torch.randn(16, 5, 3)
        yield {"imu": imu, "offset": 0.5 * imu, "rest": rig.rest}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--render", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    rig = Rig(5)
    net = nn.Linear(3, 3).to(DEVICE)
    if args.render:
        frame = upload({"imu": torch.randn(1, 5, 3)})
        assert rig.pose(net(frame["imu"])).shape == (1, 5, 3)
    else:
        optimizer = torch.optim.SGD(net.parameters(), lr=0.5)
        for batch in map(upload, clips(rig, 30)):
            loss = F.mse_loss(rig.pose(net(batch["imu"])), batch["rest"] + batch["offset"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        assert loss.item() < 0.01
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import numpy as np
import torch


class FrameUploader:
    def __init__(self, height, width):
        self.staging = torch.empty(height, width).pin_memory()

    def __call__(self, frame):
        self.staging.copy_(torch.from_numpy(frame))
        return self.staging.cuda()


def decode(count, size=12):
    for t in range(count):
        frame = np.zeros((size, size), dtype=np.float32)
        frame[4:7, t:t + 3] = 1.0
        yield frame


def horizontal_speed(clip):
    columns = torch.arange(clip.shape[-1], device="cuda")
    mass = clip.sum(1)
    centre = (mass * columns).sum(1) / mass.sum(1)
    return centre.diff().mean().item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--clip", type=int, default=4)
    args = parser.parse_args()
    upload = FrameUploader(12, 12)
    pending, speeds = [], []
    for frame in decode(9):
        pending.append(upload(frame))
        if len(pending) == args.clip:
            speeds.append(horizontal_speed(torch.stack(pending)))
            pending.clear()
    assert len(speeds) == 9 // args.clip
    assert np.allclose(speeds, 1.0, atol=1e-4)
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import torch


class PostProcessor:
    def __init__(self, threshold, collect):
        self.threshold = threshold
        self.offload = collect == "host"  # long videos do not fit on the GPU

    def __call__(self, boxes, scores):
        keep = scores > self.threshold
        if not keep.any():
            return torch.full((1, 5), -1.0)
        rows = torch.cat([boxes[keep], scores[keep, None]], dim=1)
        return rows.cpu() if self.offload else rows


def detect(frames, post):
    results = []
    for frame in frames:
        results.append(post(frame[:, :4], frame[:, 4].sigmoid()))
    return torch.cat(results)


parser = argparse.ArgumentParser()
parser.add_argument("--collect", choices=["device", "host"], default="device")
args = parser.parse_args()
frames = torch.ones(3, 2, 5, device="cuda" if torch.cuda.is_available() else "cpu")
frames[1, :, 4] = -4
table = detect(frames, PostProcessor(0.5, args.collect))
print(table.shape)
if args.collect == "host":
    assert table.shape == (5, 5) and not table.is_cuda
print("ok")

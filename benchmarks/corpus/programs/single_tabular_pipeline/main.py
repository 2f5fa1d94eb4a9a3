import argparse

import torch

from pipeline import run

parser = argparse.ArgumentParser()
parser.add_argument("--device")
args = parser.parse_args()

torch.manual_seed(0)
config = {"steps": 8, "rows": 5}
if args.device:
    config["device"] = args.device
trained_on, losses, rows = run(config, torch.randn(24, 3) * 0.1 + 2)

assert trained_on.type == torch.device(args.device or "cuda").type
assert losses[-1] < losses[0]
assert rows.shape == (5, 3) and rows.isfinite().all()
print("ok")

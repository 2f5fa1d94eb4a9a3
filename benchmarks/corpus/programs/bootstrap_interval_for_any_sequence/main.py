import argparse

import numpy as np
import torch


def interval(values, rounds=50, level=0.9):
    sample = np.asarray(values, dtype=np.float64)
    picks = np.random.default_rng(0).integers(len(sample), size=(rounds, len(sample)))
    return np.quantile(sample[picks].mean(1), [(1 - level) / 2, (1 + level) / 2])


class Report:
    def __init__(self):
        self.lines = []

    def add(self, title, values):
        low, high = interval(values)
        self.lines.append(f"{title}: {low:.3f} to {high:.3f}")


def per_case_dice(device):
    predicted, truth = (torch.rand(2, 6, 16, device=device) > 0.4).float()
    return 2 * (predicted * truth).sum(1) / (predicted + truth).sum(1).clamp_min(1)


parser = argparse.ArgumentParser()
parser.add_argument("--ratings", action="store_true", help="add the readers' scores")
parser.add_argument("--latency", action="store_true")
args = parser.parse_args()

report = Report()
report.add("dice", per_case_dice("cuda" if torch.cuda.is_available() else "cpu"))
if args.ratings:
    report.add("rating", [4, 5, 3, 4, 4])
if args.latency:
    report.add("seconds", np.array([0.21, 0.25, 0.19]))
print("\n".join(report.lines))
print("ok")

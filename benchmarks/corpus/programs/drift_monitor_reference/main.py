import io
import argparse

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class DriftMonitor:
    def __init__(self, rows):
        self.reference = rows.mean(0)
        self.alarms = []

    def check(self, name, features):
        gap = (features.mean(0) - self.reference).norm().item()
        if gap > 1.5:
            self.alarms.append(name)

    def recalibrate(self, rows):
        self.reference = 0.5 * (self.reference + rows.mean(0))

    def dump(self):
        stream = io.BytesIO()
        np.save(stream, self.reference.numpy())
        return stream.getvalue()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--recalibrate", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    monitor = DriftMonitor(torch.randn(200, 4))
    days = {"mon": torch.randn(64, 4), "tue": torch.randn(64, 4) + 2}
    if not args.recalibrate:
        scorer = nn.Linear(4, 1).to(DEVICE)
        for name, rows in days.items():
            features = rows.to(DEVICE)
            monitor.check(name, features)
            assert scorer(features).isfinite().all()
        assert monitor.alarms == ["tue"]
    monitor.recalibrate(days["tue"])
    assert 0.7 < np.load(io.BytesIO(monitor.dump())).mean() < 1.3
    print("ok")


if __name__ == "__main__":
    main()

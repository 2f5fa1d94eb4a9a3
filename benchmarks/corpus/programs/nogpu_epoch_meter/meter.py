import time
from collections import defaultdict

import torch


class Meter:
    def __init__(self):
        self.history = []
        self.values = defaultdict(list)

    def record(self, **metrics):
        for name, value in metrics.items():
            self.values[name].append(value)

    def close_epoch(self, epoch, seconds):
        row = {name: sum(values) / len(values) for name, values in self.values.items()}
        row.update(epoch=epoch, seconds=seconds)
        row["peak_mib"] = torch.cuda.max_memory_allocated() / 2**20
        torch.cuda.reset_peak_memory_stats()
        self.history.append(row)
        self.values.clear()

    def epochs(self, count):
        for epoch in range(count):
            began = time.perf_counter()
            yield epoch
            self.close_epoch(epoch, time.perf_counter() - began)

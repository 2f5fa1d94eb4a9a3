import argparse

import torch
import torch.nn as nn


def time_ms(fn, repeats):
    start = torch.cuda.Event(enable_timing=True)
    end = torch.cuda.Event(enable_timing=True)
    start.record()
    for _ in range(repeats):
        fn()
    end.record()
    torch.cuda.synchronize()
    return start.elapsed_time(end) / repeats


@torch.no_grad()
def profile(width, batch, with_memory):
    block = nn.Sequential(nn.Linear(32, width), nn.SiLU(), nn.Linear(width, 32)).to("cuda")
    x = torch.randn(batch, 32, device="cuda")
    assert block(x).shape == x.shape
    row = {"width": width, "params": sum(p.numel() for p in block.parameters())}
    if with_memory:
        torch.cuda.reset_peak_memory_stats()
    row["per_second"] = batch * 1000 / time_ms(lambda: block(x), repeats=5)
    if with_memory:
        row["peak_mb"] = torch.cuda.max_memory_allocated() / 2**20
    return row


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--memory", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    table = [profile(width, args.batch, args.memory) for width in (16, 64, 128)]
    assert [row["params"] for row in table] == [1072, 4192, 8352]
    assert all(0 < row["per_second"] < float("inf") for row in table)
    assert not args.memory or all(row["peak_mb"] >= 0 for row in table)
    print("ok")


if __name__ == "__main__":
    main()

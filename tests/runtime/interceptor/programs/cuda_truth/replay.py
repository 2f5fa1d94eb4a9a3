"""Replays recorded PyTorch calls and idioms, and compares what happens with what real CUDA did.

An ordinary PyTorch program that needs two CUDA devices:  python replay.py [FILE.jsonl ...]
It prints each disagreement, then the share that agree per file, and exits 1 if a file is below --need.
With --record, under plain Python on real GPUs, it writes what happened into the files instead.
"""

import argparse
import functools
import json
import sys
import warnings
from pathlib import Path

import torch

PRELUDE = """
import copy, io, pickle, threading
import numpy as np
import torch, torch.nn as nn, torch.nn.functional as F
def C(*shape, **kw): return torch.rand(shape, **kw)
def G(*shape, **kw): return torch.rand(shape, device="cuda:0", **kw)
def H(*shape, **kw): return torch.rand(shape, device="cuda:1", **kw)
def I(device, *values): return torch.tensor(values, device=device)
"""


def resolve(name):
    return functools.reduce(getattr, name.split(".")[1:], torch)


def decode(value, devices):
    """Builds an argument, putting each tensor in it on the next of `devices`."""
    if isinstance(value, list):
        return [decode(item, devices) for item in value]
    if not isinstance(value, dict):
        return value
    if "tuple" in value:
        return tuple(decode(value["tuple"], devices))
    if "torch" in value:
        return getattr(torch, value["torch"])
    data = torch.tensor(value["tensor"], dtype=getattr(torch, value["dtype"]))
    return data.reshape(value["shape"]).to(next(devices))


def describe(value):
    """A tensor stands as its device, anything else as its repr."""
    if isinstance(value, torch.Tensor):
        return str(value.device)
    if isinstance(value, (list, tuple)):
        return "(" + ", ".join(map(describe, value)) + ")"
    return repr(value)


def devices_in(value):
    if isinstance(value, torch.Tensor):
        return {str(value.device)}
    return set().union(*map(devices_in, value)) if isinstance(value, (list, tuple)) else set()


def run_call(row, placement):
    devices = iter(placement.split())
    args = decode(row["args"], devices)
    kwargs = {name: decode(value, devices) for name, value in row["kwargs"].items()}
    return " ".join(sorted(devices_in(resolve(row["call"])(*args, **kwargs)))) or "no tensor"


def run_idiom(code):
    """Runs the statements and describes the variable `r`."""
    scope = {"__name__": "idiom"}
    try:
        exec(PRELUDE + code, scope)
        return describe(scope["r"])
    finally:
        torch.cuda.set_device(0)
        torch.set_default_device(None)
        torch.set_default_tensor_type(torch.FloatTensor)


def checks(row):
    if "code" in row:
        yield row["code"], row["outcome"], functools.partial(run_idiom, row["code"])
        return
    for placement, outcome in row["outcomes"].items():
        yield f"{row['call']} on [{placement}]", outcome, functools.partial(run_call, row, placement)


def outcome_of(run):
    try:
        return run()
    except Exception as error:
        return f"error: {type(error).__name__}: {error}"


def record(path):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    for row in rows:
        outcomes = [outcome_of(run).partition("\n")[0][:300] for _, _, run in checks(row)]
        if "code" in row:
            row["outcome"] = outcomes[0]
        else:
            row["outcomes"] = dict(zip(row["outcomes"], outcomes, strict=True))
    path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))


def agreement(path):
    agreed = total = 0
    for line in path.read_text().splitlines():
        for label, expected, run in checks(json.loads(line)):
            got = outcome_of(run)
            total += 1
            if got == expected or (got.startswith("error") and expected.startswith("error")):
                agreed += 1
            else:
                print(f"{label!r}\n    CUDA: {expected[:140]!r}\n    here: {got[:140]!r}")
    return agreed, total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(Path(__file__).parent.glob("*.jsonl")))
    parser.add_argument("--need", type=float, default=100.0, help="percent that must agree")
    parser.add_argument("--record", action="store_true", help="rewrite the outcomes")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.record:
        for path in options.files:
            record(path)
        return
    scores = {path.name: agreement(path) for path in options.files}
    print("; ".join(f"{name}: {a} of {n} agree ({100 * a / n:.2f}%)" for name, (a, n) in scores.items()))
    sys.exit(any(100 * a / n < options.need for a, n in scores.values()))


if __name__ == "__main__":
    main()

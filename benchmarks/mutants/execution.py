"""Runs a scenario in this process, on virtual GPUs with healing off, and compares what it computed."""

import contextlib
import io
import math
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from devfix.runtime import install
from devfix.trace.settings import Settings

GPUS = 2
DEVICE = "cuda:1"


@dataclass(frozen=True)
class Attempt:
    results: list[Any]
    error: str = ""
    raised_by_library: bool = False
    """By a check of the library's own, so that PyTorch never saw a mismatch."""


def enter(root: Path) -> None:
    """There is no way back, so call this in a fork."""
    os.chdir(root)
    sys.path.insert(0, str(root))
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    install.start(Settings(root=str(root), gpus=GPUS))


def attempt(library: str, scenario: str, device: str = DEVICE) -> Attempt:
    import scenarios

    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return Attempt(list(_digest(scenarios.run(library, scenario, device))))
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        is_own = f"{os.sep}{library}{os.sep}" in frame.filename
        is_check = is_own and (frame.line or "").startswith(("raise", "assert"))
        return Attempt([], f"{type(error).__name__}: {error}"[:600], is_check)


def same_results(ours: list[Any], theirs: list[Any]) -> bool:
    return len(ours) == len(theirs) and all(map(_same, ours, theirs))


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-5, abs_tol=1e-7) or repr(ours) == repr(theirs)
    return ours == theirs


def _digest(value: Any) -> Iterator[Any]:
    """Where each tensor is, what kind it is, and sums that change if its values change or move."""
    if isinstance(value, torch.Tensor):
        yield f"{value.device} {value.dtype} {value.requires_grad}"
        value = value.detach().cpu()
        value = value.to_padded_tensor(0) if value.is_nested else value.to_dense()
        numbers = (torch.view_as_real(value) if value.is_complex() else value).double().flatten()
        yield f"{tuple(value.shape)} {int((~numbers.isfinite()).sum())}"
        numbers = numbers.nan_to_num(0, 0, 0)
        yield float(numbers.abs().sum())
        yield float(numbers @ torch.linspace(1, 2, len(numbers), dtype=torch.float64))
    elif isinstance(value, Mapping):
        yield from _digest(sorted(value.items(), key=lambda item: str(item[0])))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _digest(item)
    elif value is None or isinstance(value, str | int | float):
        yield value
    else:
        raise TypeError(f"a scenario cannot return a {type(value).__name__}")

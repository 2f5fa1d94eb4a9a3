"""A module has no `.device`, a wrapper hides its module's, and a replica lists no parameters."""

import ast
from typing import Any

import torch
from torch import nn

from devfix.runtime.core.conflict import Conflict, about
from devfix.runtime.core.private import untraced
from devfix.runtime.record.failures.failure import Failure
from devfix.runtime.record.operands import in_replica
from devfix.runtime.record.scope import current_gpu, module_devices
from devfix.runtime.record.source import statements_around


def conflict_behind(failure: Failure) -> Conflict | None:
    error = failure.error
    if isinstance(error, AttributeError):
        return _missing_attribute(error.obj, error.name or "")
    if isinstance(error, StopIteration | IndexError) and in_replica():
        lines = (each for frame in failure.frames[:2] for each in statements_around(frame)[-1:])
        if any("parameters()" in ast.unparse(each) for each in lines):
            return about("replica", "", current_gpu(), current_gpu())
    return None


def _missing_attribute(module: Any, name: str) -> Conflict | None:
    is_wrapper = isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel)
    if not (is_wrapper and "device" in name) and not (isinstance(module, nn.Module) and name == "device"):
        return None
    value = getattr(module.module, name, None) if is_wrapper else None
    with untraced():
        devices = module_devices(module)
    home = devices[0] if devices else "cpu"
    conflict = about("wrapper", name, home, home)
    if value is not None:
        is_alike = isinstance(value, torch.device) and devices == (str(value),)
        conflict.facts = ("inside", "like-parameters") if is_alike else ("inside",)
    return conflict

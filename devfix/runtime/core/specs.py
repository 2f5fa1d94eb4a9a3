"""Reads the many ways in which a program can give torch a device."""

import functools
from typing import Any

import torch

from devfix.common.device_names import GPU, gpu_named
from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Kwargs
from devfix.trace.records import Chosen

DeviceSpec = torch.device | str | int | None


@functools.lru_cache(maxsize=256)
def name_of(spec: DeviceSpec) -> tuple[str, Chosen]:
    """Spells a device spec, on any machine. The current GPU is left as `cuda`."""
    if spec is None:
        return "cpu", "default"
    if not isinstance(spec, torch.device | str | bytes):
        index = spec.__index__()
        if index < 0:
            raise RuntimeError("Device index must not be negative")
        return gpu_named(index), "explicit"
    with private.untraced():
        device = torch.device(spec)
    if device.type in ("cpu", "meta"):
        return device.type, "explicit"
    return str(device), "current" if device.index is None else "explicit"


def resolved(spec: DeviceSpec) -> str:
    """The device that `spec` means now, with the current GPU's index filled in."""
    name, _ = name_of(spec)
    return gpu_named(torch.cuda.current_device()) if name == GPU else name


def toward_cpu(op: str, func: Any, args: Args, kwargs: Kwargs, is_like: bool) -> tuple[Any, Args, Kwargs]:
    """The call that does all that a transfer to a GPU does, but on the CPU."""
    if op == "cuda":
        layout = {key: value for key, value in kwargs.items() if key == "memory_format"}
        return private.convert, (args[0], "cpu"), layout
    if op == "type":
        wanted = args[1] if len(args) > 1 else kwargs["dtype"]
        name = wanted if isinstance(wanted, str) else f"torch.{wanted.__name__}"
        return func, (args[0], name.replace(".cuda.", ".")), {}
    if is_like:
        return func, args, kwargs
    if len(args) > 1:
        return func, (args[0], "cpu", *args[2:]), kwargs
    return func, args, {**kwargs, "device": "cpu"}

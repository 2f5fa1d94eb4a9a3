"""TorchScript runs in C++, where no operator is seen, so its results get their devices here."""

from collections.abc import Iterable
from typing import Any

import torch

from devfix.device_names import is_gpu
from devfix.runtime.core import private
from devfix.runtime.core.patches import Function, around
from devfix.runtime.core.private import tree_leaves
from devfix.runtime.core.specs import DeviceSpec
from devfix.runtime.core.tags import device_of, origin_of, set_origin
from devfix.runtime.virtual.machine import VirtualMachine


def install(machine: VirtualMachine) -> None:
    @around("__call__", private.ScriptFunction)
    def call_function(original: Function, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        # torch keeps the Python source of a scripted function, and that can be traced line by line.
        source = private.python_source_of(function)
        if source is not None:
            return source(*args, **kwargs)
        return _label(original(function, *args, **kwargs), tree_leaves((args, kwargs)))

    @around("__call__", private.ScriptMethod)
    def call_method(original: Function, method: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _label(original(method, *args, **kwargs), _operands(method, args, kwargs))

    @around("load", torch.jit)
    def load(original: Function, f: Any, map_location: DeviceSpec = None, *args: Any, **kwargs: Any) -> Any:
        device, _ = machine.resolve(map_location)
        if device == "meta":
            return original(f, map_location, *args, **kwargs)
        module = original(f, "cpu", *args, **kwargs)
        return module if device == "cpu" else module.to(map_location)


def _operands(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterable[Any]:
    yield from tree_leaves((args, kwargs))
    yield from private.scripted_tensors(method)


def _label(result: Any, operands: Iterable[Any]) -> Any:
    """Puts new tensors on the GPU of the first operand that is on one."""
    tensors = (operand for operand in operands if isinstance(operand, torch.Tensor))
    on_gpu = next((tensor for tensor in tensors if is_gpu(device_of(tensor))), None)
    if on_gpu is not None and (origin := origin_of(on_gpu)):
        for output in tree_leaves(result):
            if isinstance(output, torch.Tensor) and origin_of(output) is None:
                set_origin(output, origin)
    return result

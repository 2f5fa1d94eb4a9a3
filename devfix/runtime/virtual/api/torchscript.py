"""TorchScript runs in C++, where no function mode sees it, so its devices are checked and set here."""

from collections.abc import Iterable
from typing import Any

import torch

from devfix.common.device_names import is_gpu
from devfix.runtime.core import private
from devfix.runtime.core.arguments import inherit
from devfix.runtime.core.patches import Function, around
from devfix.runtime.core.private import tree_leaves
from devfix.runtime.core.specs import DeviceSpec
from devfix.runtime.core.tables import names
from devfix.runtime.core.tags import device_of, origin_of, set_origin, untracked
from devfix.runtime.virtual.kernel_check import KernelCheck
from devfix.runtime.virtual.machine import VirtualMachine

_CHOOSING_DEVICES = names("""
    aten::to aten::_to_copy aten::cuda aten::cpu aten::type_as prim::device prim::is_cuda prim::is_cpu
    prim::PythonOp prim::CallMethod aten::new_zeros aten::new_ones aten::new_full aten::new_empty
    aten::zeros_like aten::ones_like aten::full_like aten::empty_like aten::rand_like aten::randn_like
""")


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
        operands = [each for each in _operands(method, args, kwargs) if isinstance(each, torch.Tensor)]
        if not _may_mismatch(method, operands):
            return _label(original(method, *args, **kwargs), operands)
        inherit(operands, untracked("cpu"))
        with private.untraced(), KernelCheck():
            return _label(original(method, *args, **kwargs), operands)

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


def _may_mismatch(method: Any, operands: list[torch.Tensor]) -> bool:
    """Code that chooses devices itself cannot be judged: all it sees is the CPU."""
    devices = {device_of(operand) for operand in operands}
    if len(devices) < 2 or not any(map(is_gpu, devices)):
        return False
    return _CHOOSING_DEVICES.isdisjoint(private.scripted_operators(method))


def _label(result: Any, operands: Iterable[Any]) -> Any:
    """Puts new tensors on the GPU of the first operand that is on one."""
    tensors = (operand for operand in operands if isinstance(operand, torch.Tensor))
    on_gpu = next((tensor for tensor in tensors if is_gpu(device_of(tensor))), None)
    if on_gpu is not None and (origin := origin_of(on_gpu)):
        for output in tree_leaves(result):
            if isinstance(output, torch.Tensor) and origin_of(output) is None:
                set_origin(output, origin)
    return result

"""Copying and freezing a module make new tensors in C++, which belong where their sources are."""

from typing import Any

from devfix.runtime.core.hardware import Hardware
from devfix.runtime.core.patches import Function
from devfix.runtime.core.private import scripts
from devfix.runtime.virtual.torchscript import operators
from devfix.runtime.virtual.torchscript.archives import uses_gpu
from devfix.runtime.virtual.torchscript.checks import Labelling


def install(devices: Hardware) -> None:
    def labelling(original: Function, *args: Any, **kwargs: Any) -> Any:
        with Labelling():
            return original(*args, **kwargs)

    def copy(original: Function, module: Any, *args: Any, **kwargs: Any) -> Any:
        return labelling(original, module, *args, **kwargs) if uses_gpu(module) else original(module, *args)

    def freeze(original: Function, module: Any, *args: Any, **kwargs: Any) -> Any:
        if not uses_gpu(module):
            return original(module, *args, **kwargs)
        # Such as `self.weight.device` and `self.table.cpu()` are computed now, and become constants.
        operators.define(devices)
        graphs = scripts.graphs_of(module)
        try:
            for graph in graphs:
                operators.follow_devices(graph)
            frozen = labelling(original, module, *args, **kwargs)
            graphs += scripts.graphs_of(frozen)
            return frozen
        finally:
            for graph in graphs:
                operators.restore(graph)

    def optimize_for_inference(original: Function, module: Any, *args: Any, **kwargs: Any) -> None:
        # It would convert the weights for MKLDNN, as it does only on the CPU.
        if not uses_gpu(module):
            original(module, *args, **kwargs)

    scripts.wrap(copy=copy, fold=labelling, freeze=freeze, optimize_for_inference=optimize_for_inference)

"""Operators that a graph calls in place of torch's own, to read and to change a tensor's virtual device."""

import functools
from typing import Any

import torch

from devfix.common.device_names import GPU, index_in, is_gpu, type_of
from devfix.runtime.core import private
from devfix.runtime.core.arguments import inherit
from devfix.runtime.core.hardware import Hardware
from devfix.runtime.core.private import scripts
from devfix.runtime.core.private.natives import NativeDevice
from devfix.runtime.core.tags import device_of, origin_of, untracked
from devfix.runtime.virtual import memory

_SEND = "devfix::send"
_READERS = {
    "prim::device": "devfix::device",
    "prim::is_cuda": "devfix::is_cuda",
    "prim::is_cpu": "devfix::is_cpu",
    "aten::get_device": "devfix::get_device",
}
_FIXED = {"aten::cpu": "cpu", "aten::cuda": GPU, "prim::NumToTensor": "cpu"}
_CHOOSING = {"aten::cpu", "aten::cuda", "aten::type_as", "aten::to"}


@functools.cache
def define(devices: Hardware) -> Any:
    """They exist for as long as the library that this gives."""

    def host(device: Any) -> Any:
        return NativeDevice("cpu") if device is not None and device.type == GPU else device

    def send(tensor: torch.Tensor, device: Any) -> torch.Tensor:
        name = devices.name(devices.default_type_device() if device is None else device)
        if origin_of(tensor) is None:
            inherit(tensor, untracked(name if name == "cpu" or is_gpu(name) else device_of(tensor)))
        elif device is not None and device_of(tensor) != name:
            return memory.arrive(private.convert(tensor, copy=True), name, tensor)
        return tensor

    kernels = {
        "device(Tensor a) -> Device": lambda tensor: NativeDevice(device_of(tensor)),
        "is_cuda(Tensor a) -> bool": lambda tensor: is_gpu(device_of(tensor)),
        "is_cpu(Tensor a) -> bool": lambda tensor: type_of(device_of(tensor)) == "cpu",
        "get_device(Tensor a) -> int": lambda tensor: index_in(at) if is_gpu(at := device_of(tensor)) else -1,
        "host(Device a) -> Device": host,
        "host.optional(Device? a) -> Device?": host,
        "send(Tensor(a) tensor, Device? device) -> Tensor(a)": send,
    }
    library = torch.library.Library("devfix", "FRAGMENT")
    for schema, kernel in kernels.items():
        library.define(schema)
        name = schema.partition("(")[0]
        for key in ("CompositeImplicitAutograd", "FuncTorchBatched"):
            library.impl(name, _untraced(kernel), key)
    return library


def _untraced(kernel: Any) -> Any:
    def run(*args: Any) -> Any:
        with private.untraced():
            return kernel(*args)

    return run


def chooses_device(node: Any) -> bool:
    return node.kind() in _READERS or node.kind() in _CHOOSING or scripts.device_position(node) is not None


def follow_devices(graph: Any) -> None:
    """Has the graph read virtual devices, and send each result to where it was asked for."""
    for node in scripts.nodes_in(graph):
        kind = node.kind()
        if kind in _READERS:
            scripts.change_operator(graph, node, _READERS[kind])
        elif kind in _FIXED:
            device = scripts.constant_before(graph, node, NativeDevice(_FIXED[kind]))
            scripts.call_after(graph, node, _SEND, device)
        elif kind in ("aten::to", "aten::type_as") and node.inputsAt(1).type().kind() == "TensorType":
            device = scripts.call_before(graph, node, "devfix::device", node.inputsAt(1))
            scripts.call_after(graph, node, _SEND, device)
        elif (position := scripts.device_position(node)) is not None:
            scripts.call_after(graph, node, _SEND, node.inputsAt(position))


def restore(graph: Any) -> None:
    """Undoes `follow_devices`."""
    for node in graph.findAllNodes(_SEND):
        node.output().replaceAllUsesWith(node.inputsAt(0))
        node.destroy()
    for native, ours in _READERS.items():
        for node in graph.findAllNodes(ours):
            scripts.change_operator(graph, node, native)
    scripts.remove_unused(graph)


def compute_on_host(graph: Any) -> None:
    """Keeps the names of GPUs from torch's own operators."""
    for node in scripts.nodes_in(graph):
        if node.kind() == "aten::cuda":
            scripts.change_operator(graph, node, "aten::cpu")
        elif (position := scripts.device_position(node)) is not None:
            device = node.inputsAt(position)
            if device.type().kind() != "NoneType":
                node.replaceInput(position, scripts.call_before(graph, node, "devfix::host", device))

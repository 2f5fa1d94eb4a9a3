"""Quantized operators that CUDA lacks, and weights that were packed on a virtual GPU."""

import functools
import weakref
from typing import Any

import torch

from devfix.common.device_names import is_gpu
from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Handler, Kwargs, arguments_of
from devfix.runtime.core.patches import Function
from devfix.runtime.core.tags import device_of
from devfix.runtime.cuda_rules import quantized, wording
from devfix.runtime.intercept.compute import Operators
from devfix.runtime.session import Session
from devfix.runtime.virtual.api.storages import as_host_memory

_packed_on: dict[int, str] = {}
"""The weight's device, by the id of the packed object, which takes no attribute and is moved by nothing."""


def install(session: Session, operators: Operators) -> None:
    def handle(namespace: str, name: str, handler: Any) -> None:
        if packet := getattr(getattr(torch.ops, namespace), name, None):
            session.handle(packet, functools.partial(handler, operators.handler(name)))

    for namespace, name in quantized.WITHOUT_CUDA_KERNEL:
        handle(namespace, name, functools.partial(_on_host, namespace, name))
    handle("quantized", "linear_prepack", _pack)
    handle("quantized", "linear_unpack", functools.partial(_unpack, session))
    for reader in (torch.q_per_channel_scales, torch.q_per_channel_zero_points):
        for func in (reader, getattr(torch.Tensor, reader.__name__)):
            session.handle(func, functools.partial(_read_channels, session))
    private.around_quantized_rebuild(_rebuild)


def refuse_gpus(namespace: str, name: str, args: Args, kwargs: Kwargs) -> None:
    """For an operator with no CUDA kernel. That is no mismatch, so it is not healed."""
    for each in arguments_of(name, args, kwargs):
        if is_gpu(each.device):
            backend = "QuantizedCUDA" if each.value.is_quantized else "CUDA"
            raise NotImplementedError(wording.no_cuda_kernel(name, namespace, backend))


def _on_host(namespace: str, name: str, run: Handler, func: Any, args: Args, kwargs: Kwargs) -> Any:
    refuse_gpus(namespace, name, args, kwargs)
    if any(id(each) in _packed_on for each in args):
        method = "apply_dynamic_relu" if name == "linear_relu_dynamic" else "apply_dynamic"
        raise RuntimeError(f"{method} is not implemented for this packed parameter type")
    return run(func, args, kwargs)


def _pack(run: Handler, func: Any, args: Args, kwargs: Kwargs) -> Any:
    """With the weight or the bias on a GPU, cuDNN packs them, and it has no dynamic kernel."""
    arguments = arguments_of("linear_prepack", args, kwargs)
    if not any(is_gpu(each.device) for each in arguments):
        return run(func, args, kwargs)
    weight = arguments[0].value
    if weight.qscheme() is not torch.per_tensor_affine:
        raise RuntimeError(f"Unsupported qscheme: {str(weight.qscheme()).removeprefix('torch.')}")
    packed = func(*args, **kwargs)
    _packed_on[id(packed)] = arguments[0].device
    weakref.finalize(packed, _packed_on.pop, id(packed), None).atexit = False
    return packed


def _unpack(session: Session, run: Handler, func: Any, args: Args, kwargs: Kwargs) -> Any:
    if not args or id(args[0]) not in _packed_on:
        return run(func, args, kwargs)
    # The bias is the very tensor that was packed.
    weight, bias = func(*args, **kwargs)
    return session.devices.move(weight, _packed_on[id(args[0])]), bias


def _read_channels(session: Session, func: Any, args: Args, kwargs: Kwargs) -> Any:
    """On the CPU a tensor and its copies share their scales, which cannot be on two devices."""
    values, home = func(*args, **kwargs), arguments_of("", args, kwargs)[0].device
    return values if device_of(values) == home else session.devices.move(values, home)


def _rebuild(original: Function, *args: Any) -> Any:
    """The copied or loaded tensor is where its storage is. Torch would ask for a kernel of that device."""
    with private.untraced(), as_host_memory():
        return original(*args)

"""Copies between virtual devices, and pinned memory."""

from typing import Any

import torch

from devfix.common.device_names import GPU, is_gpu
from devfix.runtime.core import private
from devfix.runtime.core.conflict import Argument, Slot
from devfix.runtime.core.tags import device_of, set_origin, tag_holder, untracked
from devfix.runtime.intercept import node_devices


def arrive(copy: torch.Tensor, device: str, source: torch.Tensor | None = None) -> torch.Tensor:
    """Labels a fresh copy of `source` as being on `device`."""
    set_origin(copy, untracked(device))
    if type(copy) is not torch.Tensor:
        _bring_indices(copy, device)
    _separate_gradients(copy, source)
    return copy


def _bring_indices(copy: torch.Tensor, device: str) -> None:
    """On the CPU the copy of a jagged tensor shares the original's offsets."""
    with private.untraced():
        if copy.layout is torch.jagged:
            private.replace_jagged_indices(copy, lambda indices: arrive(indices.clone(), device))


def with_own_gradient(value: Argument) -> dict[Slot, torch.Tensor]:
    """A stand-in for a value that is about to be copied to another device, if it needs one."""
    with private.untraced():
        if not value.value.requires_grad:
            return {}
        return {value.slot: arrive(private.convert(value.value, copy=True), value.device, value.value)}


def _separate_gradients(copy: torch.Tensor, source: torch.Tensor | None = None) -> None:
    """On the CPU a tensor and its copy would share one gradient, which cannot be on two devices."""
    with private.untraced():
        if copy.grad_fn is not None:
            copy.grad_fn.register_hook(_copy_gradient)
            if source is not None:
                node_devices.note(copy, source)


def _copy_gradient(outgoing: tuple[Any, ...], incoming: tuple[Any, ...]) -> Any:
    if outgoing[0] is None:
        return None
    with private.untraced():
        copy = private.convert(outgoing[0], copy=True)
    _separate_gradients(copy)
    node_devices.note_way_back(copy)
    return (copy, *outgoing[1:])


def check_legacy_source(source: torch.Tensor, is_cuda: bool) -> None:
    """`FloatTensor(tensor)` only aliases, so the tensor must be on the constructor's kind of device."""
    device = device_of(source)
    if is_gpu(device) != is_cuda:
        expected = GPU if is_cuda else "cpu"
        raise TypeError(f"expected TensorOptions(device={expected}) (got TensorOptions(device={device}))")


def mark_pinned(tensor: torch.Tensor) -> None:
    tag_holder(tensor)._devfix_pinned = True


def is_pinned(tensor: torch.Tensor) -> bool:
    return getattr(tag_holder(tensor), "_devfix_pinned", False)

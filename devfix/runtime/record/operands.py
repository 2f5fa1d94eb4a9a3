"""Describes the operands of a mismatch: what the program calls them, and who holds them."""

from collections.abc import Sequence
from types import FrameType
from typing import Any

import torch
from torch import nn

from devfix.runtime.core.conflict import Argument
from devfix.runtime.core.private import is_replica_thread, storage_of
from devfix.runtime.core.tags import origin_of
from devfix.runtime.record import scope, spelled
from devfix.runtime.record.holders import Ownership
from devfix.runtime.record.modules import Modules
from devfix.runtime.record.stack import all_frames, first_argument
from devfix.runtime.record.transfer_sources import is_current_copy
from devfix.trace.records import Operand

_ITEMS = 16
_MAX_NAMES = 8


def describe_operands(
    arguments: Sequence[Argument], frames: Sequence[FrameType], modules: Modules, state_owners: dict[int, str]
) -> tuple[Operand, ...]:
    # A key that only a caller spells names an operand in the inner frames too.
    for frame in frames:
        spelled.read_file_of(frame)
    ownership = Ownership(modules, _running_modules())
    in_scope = [
        [
            (name, value)
            for name, value, _ in scope.reachable(frame, _ITEMS)
            if issubclass(type(value), torch.Tensor)
        ]
        for frame in frames
    ]
    return tuple(_describe(argument, in_scope, ownership, state_owners) for argument in arguments)


def in_replica() -> bool:
    """Whether this thread is running one replica of a DataParallel module."""
    return any(map(is_replica_thread, all_frames()))


def _running_modules() -> list[nn.Module]:
    """Replicas are made without `__init__`, so the stack is the only place to find them."""
    owners = (first_argument(frame) for frame in all_frames())
    return [owner for owner in owners if issubclass(type(owner), nn.Module)]


def _describe(
    argument: Argument,
    in_scope: list[list[tuple[str, Any]]],
    ownership: Ownership,
    state_owners: dict[int, str],
) -> Operand:
    value, origin = argument.value, origin_of(argument.value)
    if not isinstance(value, torch.Tensor):
        return Operand(argument.slot, argument.device, origin.id if origin else "")
    holders, tied_to = ownership.of(value)
    return Operand(
        argument.slot,
        argument.device,
        origin.id if origin else "",
        shape=() if value.is_nested or nn.parameter.is_lazy(value) else tuple(map(int, value.shape)),
        requires_grad=value.requires_grad,
        is_written=argument.is_written,
        names=tuple(_names(value, tensors) for tensors in in_scope),
        twins=tuple(_names_of_copies(value, tensors) for tensors in in_scope),
        holders=holders,
        tied_to=tied_to,
        optimizer=state_owners.get(id(value), ""),
        dtype=str(value.dtype),
        drawn_from=int(origin.elements) if origin else 0,  # Under `jit.trace` a size is a tensor.
    )


def _names(tensor: torch.Tensor, tensors: list[tuple[str, Any]]) -> tuple[str, ...]:
    """Those that hold the tensor itself come before those that hold a view of its data."""
    storage = storage_of(tensor)
    same = [name for name, other in tensors if other is tensor]
    views = [
        name
        for name, other in tensors
        if other is not tensor and storage is not None and storage_of(other) is storage
    ]
    return tuple(same + views)[:_MAX_NAMES]


def _names_of_copies(tensor: torch.Tensor, tensors: list[tuple[str, Any]]) -> tuple[str, ...]:
    held_by = _names(tensor, tensors)
    sources = [source for name, source in tensors if name in held_by]
    return tuple(name for name, other in tensors if any(is_current_copy(other, source) for source in sources))

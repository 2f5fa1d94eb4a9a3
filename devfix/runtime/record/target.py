"""Decides which operand of a mismatch stays, and so which device the work belongs on."""

import math
from collections.abc import Container, Sequence

import torch

from devfix.common.device_names import is_gpu
from devfix.runtime.core.conflict import Argument, Conflict, Origin
from devfix.runtime.core.tags import origin_of
from devfix.runtime.record.origins import PLACED_WITH_MODULE
from devfix.trace.records import Operand, is_loss

_MUCH_SMALLER = 8
"""An operand that is this many times smaller than another is the one to copy."""
_SELECTS = frozenset(
    {"__getitem__", "where", "gather", "index_select", "masked_select", "masked_fill", "take_along_dim"}
)


def choose_target(
    conflict: Conflict,
    operands: Sequence[Operand],
    replica_device: str | None,
    gave_way: Container[tuple[str, str]],
    losing: Container[str],
) -> str:
    """`gave_way` holds the origins that lost an earlier mismatch, each with the device that won.

    `losing` are the devices for which an earlier run has tried the usual choice.
    """
    if conflict.required:
        return conflict.required
    origins = [origin_of(argument.value) or Origin(argument.device) for argument in conflict.arguments]
    devices = {operand.device for operand in operands}
    if replica_device in devices:
        return replica_device
    for operand, origin in zip(operands, origins, strict=True):
        if operand.is_written and operand.device == "cpu" and origin.chosen == "explicit":
            return "cpu"
    if _selects_on_host(conflict.op, operands, origins):
        return "cpu"
    sent_by_index = any(
        origin.device != "cpu" and origin.chosen == "explicit" and origin.strength < PLACED_WITH_MODULE
        for origin in origins
    )

    is_gather = conflict.op == "stack" or len(devices - {"cpu"}) > 2

    largest = max(math.prod(operand.shape) for operand in operands)

    def claim(argument: Argument, operand: Operand, origin: Origin) -> tuple[object, ...]:
        is_tensor = isinstance(argument.value, torch.Tensor)
        is_bare = origin.chosen == "current"
        is_weight = bool(operand.holders) and operand.holders[0].link in ("parameter", "buffer")
        return (
            is_tensor,
            operand.device not in losing,
            not any(each.moves and each.left_behind(operand.device) for each in operand.holders[:1]),
            is_gpu(operand.device),
            not operand.optimizer,
            not any(holder.left_behind(operand.device) for holder in operand.holders[:1]),
            origin.kind != "discarded",
            is_weight and not (is_bare and sent_by_index),
            operand.is_written and not is_bare,
            is_loss(conflict.op) and operand.slot[0] in (0, "input"),
            not is_bare or (origin.strength >= PLACED_WITH_MODULE and not is_weight),
            is_tensor and argument.value.is_floating_point(),
            math.prod(operand.shape) * _MUCH_SMALLER > largest,
            operand.requires_grad,
            not any((origin.id, device) in gave_way for device in devices),
            origin.strength,
            # Results are gathered on the first GPU, and a split model runs from there to the last.
            is_gather and operand.device == operands[0].device,
            (len(operand.device), operand.device),
        )

    return max(zip(conflict.arguments, operands, origins, strict=True), key=lambda row: claim(*row))[1].device


def _selects_on_host(op: str, operands: Sequence[Operand], origins: Sequence[Origin]) -> bool:
    """Whether only a mask or an index is on a GPU, and the program has taken the values off one."""

    def is_selector(operand: Operand) -> bool:
        return operand.dtype == "torch.bool" if op == "where" else operand.slot[0] not in (0, "input")

    def was_taken_off(operand: Operand, origin: Origin) -> bool:
        is_own = origin.kind == "transfer" and origin.strength < PLACED_WITH_MODULE and not operand.holders
        source = origin.parent.device if origin.parent else "cpu"
        return is_own and operand.device == "cpu" and is_gpu(source)

    values = [pair for pair in zip(operands, origins, strict=True) if not is_selector(pair[0])]
    return op in _SELECTS and bool(values) and all(was_taken_off(*each) for each in values)

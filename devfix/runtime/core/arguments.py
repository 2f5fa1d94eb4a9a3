"""Finds the tensors in a call's arguments and results. `survey` and `inherit` run on every call."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from devfix.runtime.core.conflict import Argument, Origin, Slot
from devfix.runtime.core.private import is_transformed
from devfix.runtime.core.tables import names
from devfix.runtime.core.tags import (
    TAGS_ARE_FRAGILE,
    device_of,
    origin_of,
    origin_or_untracked,
    set_origin,
    untracked,
)

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
Handler = Callable[[Any, Args, Kwargs], Any]

MIXED = Origin("mixed", strength=1 << 30)
"""What `survey` gives for operands on more than one device."""
UNTRACKED_CPU = untracked("cpu")

_PLAIN = frozenset({int, float, bool, str, slice, type(None), type(...), torch.dtype, torch.Size})
_IN_PLACE_OPERATORS = names("""
    __setitem__ __iadd__ __isub__ __imul__ __idiv__ __itruediv__ __ifloordiv__ __imod__ __ipow__
    __iand__ __ior__ __ixor__ __ilshift__ __irshift__
""")
_LONGEST_SHAPE = 16


def survey(values: Iterable[Any], best: Origin | None = None) -> Origin | None:
    """The strongest origin among the tensors, None if there is no tensor, or `MIXED`."""
    for value in values:
        kind = type(value)
        if kind is Tensor or kind is Parameter:
            try:
                origin = value.untyped_storage()._devfix_origin
            except (AttributeError, RuntimeError):
                origin = origin_or_untracked(value)
        elif kind in _PLAIN:
            continue
        elif isinstance(value, (list, tuple)):
            if len(value) <= _LONGEST_SHAPE or type(value[0]) not in (int, float):
                best = survey(value, best)
            continue
        elif isinstance(value, Tensor):
            origin = origin_or_untracked(value)
        else:
            continue
        if best is None:
            best = origin
        elif origin is not best:
            if origin.device != best.device:
                return MIXED
            if origin.strength > best.strength:
                best = origin
    return best


def inherit(result: Any, origin: Origin) -> None:
    """Tags the result's new memory. A view keeps the tag that its storage has."""
    if type(result) is Tensor and not (TAGS_ARE_FRAGILE or is_transformed(result)):
        try:
            result.untyped_storage().__dict__.setdefault("_devfix_origin", origin)
            return
        except RuntimeError:
            pass
    if isinstance(result, Tensor):
        if origin_of(result) is None:
            set_origin(result, origin)
    elif isinstance(result, (list, tuple)):
        for item in result:
            inherit(item, origin)


def tensors_in(value: Any, slot: Slot = ()) -> Iterator[tuple[Slot, Tensor]]:
    if isinstance(value, Tensor):
        yield slot, value
    elif isinstance(value, (list, tuple)):
        for index, item in enumerate(value):
            if type(item) not in _PLAIN:
                yield from tensors_in(item, (*slot, index))


def is_in_place(op: str) -> bool:
    return op in _IN_PLACE_OPERATORS or (op.endswith("_") and not op.endswith("__"))


def arguments_of(op: str, args: Args, kwargs: Kwargs) -> list[Argument]:
    """Every tensor in the call."""
    found = [
        *tensors_in(args),
        *(pair for key, value in kwargs.items() for pair in tensors_in(value, (key,))),
    ]
    written = ("out", found[0][0][0]) if found and is_in_place(op) else ("out",)
    return [Argument(tensor, slot, device_of(tensor), slot[0] in written) for slot, tensor in found]


def replace(args: Args, kwargs: Kwargs, values: Mapping[Slot, Any]) -> tuple[Args, Kwargs]:
    """The same call with other values in some slots."""
    inside = _by_first_step(values)
    named = {name: _with_items(kwargs[name], each) for name, each in inside.items() if isinstance(name, str)}
    positional = {slot: value for slot, value in values.items() if not isinstance(slot[0], str)}
    return _with_items(args, positional), {**kwargs, **named}


def _with_items(container: Any, values: Mapping[Any, Any]) -> Any:
    """Each list is copied once, however many of its items change."""
    if () in values:
        return values[()]
    items = list(container)
    for index, inside in _by_first_step(values).items():
        items[index] = _with_items(items[index], inside)
    return items if isinstance(container, list) else tuple(items)


def _by_first_step(values: Mapping[Any, Any]) -> dict[Any, dict[Any, Any]]:
    grouped: dict[Any, dict[Any, Any]] = {}
    for (first, *rest), value in values.items():
        grouped.setdefault(first, {})[tuple(rest)] = value
    return grouped


def op_name(func: Any) -> str:
    """The function's bare name. For a property it is the property's, and for an overload the operator's."""
    name: str = getattr(func, "__name__", type(func).__name__)
    if name in ("__get__", "__set__", "__delete__"):
        return getattr(func.__self__, "__name__", name)
    return name.partition(".")[0]

"""Calls that give a tensor its memory by some other way than computing it."""

import functools
from typing import TYPE_CHECKING, Any

import torch

from devfix.runtime.intercept.operands import Args, Kwargs, inherit
from devfix.runtime.private import untraced
from devfix.runtime.tags import origin_of

if TYPE_CHECKING:
    from devfix.runtime.session import Session


def install(session: "Session") -> None:
    session.handle(torch.Tensor.__deepcopy__, _deepcopy)
    torch.Tensor.set_ = _checked_set(session)  # type: ignore[method-assign]


def _deepcopy(func: Any, args: Args, kwargs: Kwargs) -> Any:
    result = func(*args, **kwargs)
    _copy_tags(args[0], result)
    return result


def _copy_tags(original: torch.Tensor, copy: torch.Tensor) -> None:
    """The gradient and any tensor attributes were copied while the mode was off."""
    if (origin := origin_of(original)) is not None:
        inherit(copy, origin)
    with untraced():
        pairs = [(original.grad, copy.grad)] if original.is_leaf else []
    pairs += [(value, vars(copy).get(name)) for name, value in vars(original).items()]
    for part, copied in pairs:
        if isinstance(part, torch.Tensor) and isinstance(copied, torch.Tensor) and origin_of(copied) is None:
            _copy_tags(part, copied)


def _checked_set(session: "Session") -> Any:
    """No mode sees `set_`. Given a storage, the tensor goes wherever that is."""
    native, as_operator = torch.Tensor.set_, session.operator("set_")

    @functools.wraps(native)
    def set_(*args: Any, **kwargs: Any) -> Any:
        source = args[1] if len(args) > 1 else kwargs.get("source")
        if not (isinstance(source, torch.Tensor | None) and session.is_intercepting()):
            return native(*args, **kwargs)
        with untraced():
            return as_operator(native, args, kwargs)

    return set_

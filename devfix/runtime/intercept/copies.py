"""Calls that give a tensor its memory by some other way than computing it."""

import functools
from typing import Any

import torch

from devfix.runtime.core import patches
from devfix.runtime.core.arguments import Args, Handler, Kwargs, inherit
from devfix.runtime.core.private import overridable, untraced
from devfix.runtime.core.tags import origin_of
from devfix.runtime.intercept.compute import Operators
from devfix.runtime.session import Session


def install(session: Session, operators: Operators) -> None:
    session.handle(torch.Tensor.__deepcopy__, _deepcopy)
    session.handle(torch.Tensor.set_, functools.partial(_set, operators.handler("set_")))
    patches.replace(torch.Tensor, set_=overridable(torch.Tensor.set_))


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


def _set(as_operator: Handler, func: Any, args: Args, kwargs: Kwargs) -> Any:
    """Given a storage, the tensor goes wherever that is."""
    source = args[1] if len(args) > 1 else kwargs.get("source")
    return (
        as_operator(func, args, kwargs) if isinstance(source, torch.Tensor | None) else func(*args, **kwargs)
    )

"""Keeps each tensor's origin on its storage, so that views, `.data` and `Parameter` share it.

On virtual GPUs the tag is also the only thing that says where a tensor is. These functions take a tensor, a
storage or a generator, with the function mode on or off.
"""

import contextlib
import functools
from typing import Any

import torch

from devfix.runtime.conflict import Origin
from devfix.runtime.private import inner_tensor, is_transformed, untraced

_PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)


@functools.cache
def unseen(device: str) -> Origin:
    """The origin of whatever is on `device` for a reason that was not recorded."""
    return Origin(device)


def carrier_of(value: Any) -> Any:
    """The object that carries the tag."""
    if not isinstance(value, torch.Tensor):
        return value
    with untraced():
        tensor = inner_tensor(value)
        try:
            return tensor.untyped_storage()
        except RuntimeError:
            return tensor  # Opaque layouts have no storage.


def origin_of(value: Any) -> Origin | None:
    if type(value) in _PLAIN_TENSORS:
        try:
            origin: Origin | None = getattr(value.untyped_storage(), "_devfix_origin", None)
        except RuntimeError:
            pass
        else:
            if origin is not None or not is_transformed(value):
                return origin
    return getattr(carrier_of(value), "_devfix_origin", None)


def set_origin(value: Any, origin: Origin) -> None:
    # A plain `torch._C.Generator` takes no attributes, and knows its own device.
    with contextlib.suppress(AttributeError):
        carrier_of(value)._devfix_origin = origin


def device_of(value: Any) -> str:
    """The device as the program sees it, real or virtual."""
    return (origin_of(value) or origin_or_unseen(value)).device


def origin_or_unseen(value: Any) -> Origin:
    origin = origin_of(value)
    if origin is not None:
        return origin
    with untraced():
        return unseen(str(value.device))

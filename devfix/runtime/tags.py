"""Keeps each tensor's origin on its storage, so that views, `.data` and `Parameter` share it."""

import torch

from devfix.runtime.conflict import Origin


def origin_of(tensor: torch.Tensor) -> Origin | None:
    try:
        with torch._C.DisableTorchFunction():
            return getattr(tensor.untyped_storage(), "_devfix_origin", None)
    except RuntimeError:
        return None


def set_origin(tensor: torch.Tensor, origin: Origin) -> None:
    try:
        with torch._C.DisableTorchFunction():
            tensor.untyped_storage()._devfix_origin = origin  # type: ignore[attr-defined]
    except RuntimeError:
        return


def device_of(tensor: torch.Tensor) -> str:
    """The device as the program sees it, real or virtual."""
    origin = origin_of(tensor)
    if origin is not None:
        return origin.device
    with torch._C.DisableTorchFunction():
        return str(tensor.device)

"""Gives a gradient the device of its tensor, and checks one that the program supplies."""

from typing import Any

import torch

from devfix.runtime.core import private
from devfix.runtime.core.conflict import Argument, Conflict, Origin
from devfix.runtime.core.tags import device_of, origin_of, set_origin
from devfix.runtime.session import Session


def labelled(session: Session, gradient: Any, origin: Origin) -> Any:
    """The gradient of a tensor of that origin, as the program should see it."""
    if not isinstance(gradient, torch.Tensor):
        return gradient
    found = origin_of(gradient)
    if found is None and (session.virtual or device_of(gradient) == origin.device):
        set_origin(gradient, origin)
    elif found is not None and session.virtual and found.device != origin.device:
        # The CPU's engine handed the same memory to tensors on two devices.
        return session.devices.move(gradient, origin.device)
    return gradient


def checked(session: Session, op: str, gradient: Any, expected: str, slot: Any, message: str) -> Any:
    """A gradient that the program supplied, healed if it is not on the `expected` device."""
    conflict = Conflict("gradient", op, [Argument(gradient, slot, device_of(gradient))], message, expected)
    return session.devices.move(gradient, session.refuse(conflict, RuntimeError(message)))


def is_misplaced(gradient: Any, expected: str) -> bool:
    """The engine moves a scalar itself, and a gradient with no tag is the engine's own."""
    if not isinstance(gradient, torch.Tensor) or (origin := origin_of(gradient)) is None:
        return False
    with private.untraced():
        return origin.device != expected and gradient.dim() > 0

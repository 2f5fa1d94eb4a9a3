"""Turns a refused call into a conflict, and gets past it by moving operands."""

from typing import Any

import torch

from devfix.common.device_names import type_of
from devfix.runtime.core.arguments import Args, Handler, Kwargs, arguments_of, replace
from devfix.runtime.core.conflict import Argument, Conflict
from devfix.runtime.core.private import tracer, untraced
from devfix.runtime.core.tags import device_of
from devfix.runtime.cuda_rules import functions
from devfix.runtime.session import Session

_WRITING_UNANNOUNCED = ("batch_norm", "instance_norm", "_fused_", "_amp_")
"""These update arguments other than their first: running statistics, and optimizer and scaler state."""
_default_stand_ins: dict[str, torch.Generator] = {}
"""For torch's default generators, which can hold no attribute."""


def conflict_in(
    session: Session, op: str, args: Args, kwargs: Kwargs, error: Exception, device: str | None = None
) -> Conflict | None:
    """The conflict that made a call fail, if one did. `device` is where a factory was to put its result."""
    tracer.resume_after_failure()
    if not session.devices.is_refusal(error):
        return None
    message = str(error).partition("\n")[0]
    with untraced():
        arguments = arguments_of(op, args, kwargs)
        if misplaced := functions.misplaced_on_gpu(op, arguments):
            return Conflict("host", op, misplaced, message, required="cpu")
        generator = kwargs.get("generator")
        if generator is not None and "generator" in message:
            home = device or arguments[0].device
            if type_of(device_of(generator)) != type_of(home):
                culprit = Argument(generator, ("generator",), device_of(generator))
                return Conflict("generator", op, [*arguments, culprit], message, required=home)
        arguments = functions.at_fault(op, arguments)
    devices = {argument.device for argument in arguments}
    if len(devices) < 2 or "meta" in devices:
        return None
    return Conflict("operands", op, arguments, message)


def heal(
    session: Session,
    conflict: Conflict,
    error: Exception,
    retry: Handler,
    func: Any,
    args: Args,
    kwargs: Kwargs,
) -> Any:
    """Raises `error`, or makes the call again with its operands on one device."""
    incident = session.describe(conflict)
    target = session.settle(incident, error)
    misplaced = [argument for argument in conflict.arguments if argument.device != target]
    if not misplaced:
        raise error
    if conflict.op == "pin_memory" and incident and incident.mismatch.via:
        # A loader's batch stays where the program expects it, and so causes no further mismatch.
        return misplaced[0].value
    moved = {argument.slot: _moved(session, argument.value, target) for argument in misplaced}
    try:
        result = retry(func, *replace(args, kwargs, moved))
    except Exception as later:
        # The error that was healed is no part of this one's story.
        later.__suppress_context__ |= later.__context__ is error
        raise
    writes_unannounced = any(part in conflict.op for part in _WRITING_UNANNOUNCED)
    with untraced():
        for argument in misplaced:
            original, copy = argument.value, moved[argument.slot]
            if not isinstance(original, torch.Tensor):
                continue
            if conflict.op in ("numpy", "__array__"):
                frames = incident.mismatch.frames
                session.arrays.link(original, copy, result, frames[0].span if frames else None)
            elif argument.is_written:
                original.copy_(session.devices.move(copy, argument.device))
                result = original if result is copy else result
            elif writes_unannounced and not (original.requires_grad and torch.is_grad_enabled()):
                original.data.copy_(copy)
    return result


def _moved(session: Session, value: Any, target: str) -> Any:
    return (
        session.devices.move(value, target) if isinstance(value, torch.Tensor) else _stand_in(value, target)
    )


def _stand_in(generator: torch.Generator, device: str) -> torch.Generator:
    """The generator to use in place of one on the wrong device. It starts anew with each new seed."""
    stand_ins = (
        vars(generator).setdefault("_stand_ins", {}) if hasattr(generator, "__dict__") else _default_stand_ins
    )
    seed = generator.initial_seed()
    if device not in stand_ins or stand_ins[device].initial_seed() != seed:
        stand_ins[device] = torch.Generator(device).manual_seed(seed)
    return stand_ins[device]

"""Gives a patched run the numbers that the run before it had, where those are left to chance.

A fix that adds `device=` makes a draw come from another device's generator, which would change every result
after it. So each draw is made on the device where the earlier run made it, and then moved.
"""

from typing import Any

import torch

from devfix.common.device_names import is_gpu
from devfix.runtime.core import private
from devfix.runtime.core.arguments import (
    MIXED,
    Args,
    Handler,
    Kwargs,
    arguments_of,
    replace,
    survey,
    tensors_in,
)
from devfix.runtime.core.specs import name_of
from devfix.runtime.core.tables import names
from devfix.runtime.core.tags import device_of, set_origin
from devfix.runtime.cuda_rules.drawing import is_random
from devfix.runtime.intercept.creation import tag_as_made
from devfix.runtime.record.results import Results
from devfix.runtime.session import Session

_UNINITIALIZED = names("empty empty_like empty_strided new_empty new_empty_strided")
_MOST_CLEARED = 2**22
"""Above this, clearing would commit memory that the program may never touch."""
_RECURRENT = names("lstm gru rnn_tanh rnn_relu")
_IMMOVABLE = _RECURRENT | names("multi_head_attention_forward svd_lowrank pca_lowrank")


def repeatable(session: Session, op: str, handler: Handler) -> Handler:
    results = session.recorder.results
    if results is None:
        return handler
    if op in _UNINITIALIZED:
        return lambda func, args, kwargs: clear(handler(func, args, kwargs))
    if op in ("sort", "argsort"):
        return lambda func, args, kwargs: handler(func, args[:1], _stable(args, kwargs))
    return _logging_draws(session, results, op, handler) if is_random(op) else handler


def _stable(args: Args, kwargs: Kwargs) -> Kwargs:
    """A GPU may put equal values in another order than the CPU does, unless it is asked not to."""
    return {**dict(zip(("dim", "descending"), args[1:], strict=False)), **kwargs, "stable": True}


def clear(tensor: Any) -> Any:
    with private.untraced():
        is_plain = type(tensor) is torch.Tensor and tensor.layout == torch.strided and not tensor.is_quantized
        if is_plain and not private.is_being_captured() and 0 < tensor.numel() <= _MOST_CLEARED:
            tensor.untyped_storage().fill_(0)
    return tensor


def _logging_draws(session: Session, results: Results, op: str, handler: Handler) -> Handler:
    def handle(func: Any, args: Args, kwargs: Kwargs) -> Any:
        generator = kwargs.get("generator")
        if isinstance(generator, torch.Generator) and is_gpu(device_of(generator)):
            results.milestones.add("generator")  # A machine with no GPU cannot repeat these numbers.
        if not results.is_counting() or generator is not None:
            return handler(func, args, kwargs)
        earlier = results.draws.earlier_device()
        # With no GPU, a draw that still asks for one is for its usual handler to heal.
        has_gpus = earlier and (session.virtual or torch.cuda.device_count())
        here = _destination(session, args, kwargs) if has_gpus else None
        if earlier and here and here != earlier:
            if op not in _IMMOVABLE and kwargs.get("out") is None and not private.is_being_captured():
                result = _draw_on(session, earlier, here, op, func, args, kwargs)
                results.draws.add(earlier)
                return result
            results.milestones.add("redrawn")
        if op in _RECURRENT and not session.virtual and _seeds_before_refusing(args):
            results.milestones.add("redrawn")
        result = handler(func, args, kwargs)
        results.draws.add(next((device_of(tensor) for _, tensor in tensors_in(result)), "cpu"))
        return result

    return handle


def _seeds_before_refusing(args: Args) -> bool:
    """cuDNN draws a seed for its dropout before it finds that the devices disagree."""
    return survey(args) is MIXED and any(isinstance(each, float) and each > 0 for each in args)


def _destination(session: Session, args: Args, kwargs: Kwargs) -> str | None:
    """None if the call's own devices disagree, which is for its usual handler to report."""
    origin = survey(kwargs.values(), survey(args))
    if origin is MIXED:
        return None
    if kwargs.get("device") is not None:
        device = session.devices.name(kwargs["device"])
    elif origin is not None:
        device = origin.device
    else:
        device = session.devices.name(private.default_device() or session.devices.default_type_device())
    return device if device == "cpu" or is_gpu(device) else None


def _draw_on(session: Session, there: str, here: str, op: str, func: Any, args: Args, kwargs: Kwargs) -> Any:
    devices, arguments = session.devices, arguments_of(op, args, kwargs)
    origin, named = survey(kwargs.values(), survey(args)), kwargs.get("device")
    moved = {each.slot: devices.move(each.value, there) for each in arguments}
    moved_args, moved_kwargs = replace(args, kwargs, moved)
    is_factory = origin is None or named is not None
    with private.untraced():
        if is_factory:
            drawn = devices.create(op, func, moved_args, {**moved_kwargs, "device": there}, there)
        elif is_gpu(there) and (kernel := devices.gpu_kernel(op)):
            drawn = kernel(func, moved_args, moved_kwargs)
        else:
            drawn = func(*moved_args, **moved_kwargs)
        session.visit(here)
        for each in arguments:
            if drawn is moved[each.slot]:
                # Dropout that is switched off also gives back its argument, and writes nothing.
                if each.is_written or kwargs.get("inplace"):
                    (each.value.data if each.value.is_leaf else each.value).copy_(devices.move(drawn, here))
                return each.value
        result = devices.move(drawn, here)
        if drawn.is_leaf and drawn.requires_grad:
            result = result.detach().requires_grad_()
        if is_factory:
            tag_as_made(session, result, op, name_of(named)[1])
        elif origin is not None:
            set_origin(result, origin)
    return result

"""The handler for an ordinary operator."""

import os
import sys
from typing import TYPE_CHECKING, Any

import torch

from devfix.runtime import private
from devfix.runtime.conflict import Argument, Conflict, Origin
from devfix.runtime.intercept import factories, healing
from devfix.runtime.intercept.moves import is_stale_stand_in
from devfix.runtime.intercept.operands import (
    MIXED,
    UNSEEN_CPU,
    Args,
    Handler,
    Kwargs,
    arguments_of,
    inherit,
    op_name,
    survey,
    tensors_in,
)
from devfix.runtime.legality.names import names
from devfix.runtime.tags import device_of, origin_or_unseen, set_origin

if TYPE_CHECKING:
    from devfix.runtime.session import Session

_DESCRIBING = names("""
    size dim ndimension numel nelement stride storage_offset element_size is_contiguous is_floating_point
    is_complex is_conj is_neg is_inference is_signed is_shared data_ptr untyped_storage storage
    _typed_storage __len__ __hash__ __dir__ _is_view _use_count _is_zerotensor _set_grad_enabled
    result_type
    get_device is_pinned _has_compatible_shallow_copy_type _record_function_enter_new _record_function_exit
""")
"""These compute nothing and make no memory."""
_OPTIMIZERS = os.path.dirname(torch.optim.__file__)
_COMPUTING_PROPERTIES = frozenset({"imag", "H", "mH"})


def route(session: "Session", func: Any) -> Handler | None:
    op = op_name(func)
    is_property = getattr(func, "__name__", "") in ("__get__", "__set__", "__delete__")
    if op in _DESCRIBING or (is_property and op not in _COMPUTING_PROPERTIES):
        return None
    if isinstance(func, private.Operator) and func.namespace == "aten":
        return _unless_in_backward(operator(session, op))
    return _item(session) if op == "item" else operator(session, op)


def _unless_in_backward(as_operator: Handler) -> Handler:
    """A dispatch mode or subclass passes on the engine's own kernels, whose arguments know only the CPU."""

    def handle(func: Any, args: Args, kwargs: Kwargs) -> Any:
        return func(*args, **kwargs) if private.in_backward() else as_operator(func, args, kwargs)

    return handle


def _item(session: "Session") -> Handler:
    """Optimizers read each parameter's step count twice a step, which is not worth a walk up the stack."""
    as_operator = operator(session, "item")

    def handle(func: Any, args: Args, kwargs: Kwargs) -> Any:
        if sys._getframe(2).f_code.co_filename.startswith(_OPTIMIZERS):
            return func(*args)
        return as_operator(func, args, kwargs)

    return handle


def operator(session: "Session", op: str) -> Handler:
    gpu_kernel, visit, stale_views = session.devices.gpu_kernel(op), session.visit, session.moves.left_behind
    makes_tensors = op != "tolist" and not (op.startswith("_foreach_") and op.endswith("_"))

    def handle(func: Any, args: Args, kwargs: Kwargs) -> Any:
        if stale_views:
            args, kwargs = session.moves.guard(op, args, kwargs)
        origin = survey(args)
        if kwargs:
            if kwargs.get("device") is not None:
                return factories.create(session, op, func, args, kwargs)
            if kwargs.get("pin_memory") and origin is not None:
                return factories.create(session, op, func, args, {**kwargs, "device": device_of(args[0])})
            origin = survey(kwargs.values(), origin)
            if origin is not None and kwargs.get("generator") is not None:
                origin = MIXED
        if origin is None:
            return factories.create_on_cpu(session, op, func, args, kwargs)
        if origin is MIXED:
            return _run_mixed(session, op, func, args, kwargs)
        device = origin.device
        try:
            if gpu_kernel is not None and device.startswith("cuda"):
                result = gpu_kernel(func, args, kwargs)
            else:
                result = func(*args, **kwargs)
        except Exception as error:
            conflict = healing.conflict_in(session, op, args, kwargs, error)
            if conflict is not None:
                return healing.heal(session, conflict, error, handle, func, args, kwargs)
            visit(device)
            substitute = session.devices.substitute_kernel(op, error) if device.startswith("cuda") else None
            if substitute is None:
                raise
            result = substitute(func, args, kwargs)
        visit(device)
        if makes_tensors and origin is not UNSEEN_CPU:
            inherit(result, origin)
        return result

    return handle


def _run_mixed(session: "Session", op: str, func: Any, args: Args, kwargs: Kwargs) -> Any:
    arguments = arguments_of(op, args, kwargs)
    strongest: dict[str, Origin] = {}
    for origin in (origin_or_unseen(argument.value) for argument in arguments):
        if origin.device not in strongest or origin.strength > strongest[origin.device].strength:
            strongest[origin.device] = origin
    if op == "__setitem__":
        _note_slice_copy(session, args[1], arguments)
    try:
        result = session.devices.run_mixed(op, func, args, kwargs, arguments)
    except Exception as error:
        conflict = healing.conflict_in(session, op, args, kwargs, error)
        if conflict is None:
            raise
        return healing.heal(session, conflict, error, operator(session, op), func, args, kwargs)
    written = (argument.device for argument in arguments if argument.is_written)
    session.visit(next(written, None) or next((device for device in strongest if device != "cpu"), "cpu"))
    for _, tensor in tensors_in(result):
        origin = origin_or_unseen(tensor)
        if not origin.id and origin.device in strongest:
            set_origin(tensor, strongest[origin.device])
    return result


def _note_slice_copy(session: "Session", index: Any, arguments: list[Argument]) -> None:
    destination, value = arguments[0], arguments[-1]
    if value.slot != (2,) or value.device == destination.device or not torch.is_grad_enabled():
        return
    with private.untraced():
        is_cpu_scalar = value.device == "cpu" and value.value.dim() == 0
        if is_cpu_scalar or not value.value.requires_grad or is_stale_stand_in(value.value):
            return
        if not all(map(_is_basic, index if isinstance(index, tuple) else (index,))):
            return
    session.confirm(session.witness(Conflict("slice-copy", "__setitem__", [destination, value])))


def _is_basic(index: Any) -> bool:
    if isinstance(index, torch.Tensor):
        return index.dim() == 0 and index.dtype is not torch.bool
    return index is None or index is ... or isinstance(index, slice) or type(index) is int

"""The handler for an ordinary operator."""

import os
import sys
from typing import Any

import torch

from devfix.common.device_names import is_gpu
from devfix.runtime.core import private
from devfix.runtime.core.arguments import (
    MIXED,
    UNTRACKED_CPU,
    Args,
    Handler,
    Kwargs,
    arguments_of,
    inherit,
    op_name,
    survey,
    tensors_in,
)
from devfix.runtime.core.conflict import Argument, Conflict, Origin
from devfix.runtime.core.tables import names
from devfix.runtime.core.tags import device_of, origin_or_untracked, set_origin
from devfix.runtime.intercept import creation, healing
from devfix.runtime.intercept.moved_parameters import MovedParameters, is_stale_stand_in
from devfix.runtime.intercept.repeatable import repeatable
from devfix.runtime.intercept.unfilled import Unfilled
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


class Operators:
    def __init__(self, session: Session, moved: MovedParameters) -> None:
        self._session = session
        self._moved = moved
        self.unfilled = Unfilled(session)

    def route(self, func: Any) -> Handler | None:
        op = op_name(func)
        is_property = getattr(func, "__name__", "") in ("__get__", "__set__", "__delete__")
        if op in _DESCRIBING or (is_property and op not in _COMPUTING_PROPERTIES):
            return None
        if isinstance(func, private.Operator) and func.namespace == "aten":
            return _unless_in_backward(self.handler(op))
        return self._item() if op == "item" else repeatable(self._session, op, self.handler(op))

    def _item(self) -> Handler:
        """Optimizers read every step count twice a step, which is not worth a walk up the stack."""
        as_operator = self.handler("item")

        def handle(func: Any, args: Args, kwargs: Kwargs) -> Any:
            if sys._getframe(2).f_code.co_filename.startswith(_OPTIMIZERS):
                return func(*args)
            return as_operator(func, args, kwargs)

        return handle

    def handler(self, op: str) -> Handler:
        """What an ordinary function of that name gets."""
        session = self._session
        gpu_kernel, visit, stale_views = (
            session.devices.gpu_kernel(op),
            session.visit,
            self._moved.left_behind,
        )
        unfilled = self.unfilled.pending
        makes_tensors = op != "tolist" and not (op.startswith("_foreach_") and op.endswith("_"))

        def handle(func: Any, args: Args, kwargs: Kwargs) -> Any:
            if stale_views:
                args, kwargs = self._moved.check_operands(op, args, kwargs)
            origin = survey(args)
            if kwargs:
                if kwargs.get("device") is not None:
                    return creation.create(session, op, func, args, kwargs)
                if kwargs.get("pin_memory") and origin is not None:
                    return creation.create(session, op, func, args, {**kwargs, "device": device_of(args[0])})
                origin = survey(kwargs.values(), origin)
                if origin is not None and kwargs.get("generator") is not None:
                    origin = MIXED
            if origin is None:
                return creation.create_on_cpu(session, op, func, args, kwargs)
            if origin is MIXED:
                return self._run_mixed(op, func, args, kwargs)
            device = origin.device
            try:
                if gpu_kernel is not None and is_gpu(device):
                    result = gpu_kernel(func, args, kwargs)
                else:
                    result = func(*args, **kwargs)
            except Exception as error:
                conflict = healing.conflict_in(session, op, args, kwargs, error)
                if conflict is not None:
                    return healing.heal(session, conflict, error, handle, func, args, kwargs)
                visit(device)
                substitute = session.devices.substitute_kernel(op, error) if is_gpu(device) else None
                if substitute is None:
                    raise
                result = substitute(func, args, kwargs)
            site = visit(device)
            if unfilled:
                self.unfilled.saw(op, args, kwargs, result)
            if makes_tensors and origin is not UNTRACKED_CPU:
                inherit(result, origin)
            if site is not None:
                session.computed(site, op, result, args)
            return result

        return handle

    def _run_mixed(self, op: str, func: Any, args: Args, kwargs: Kwargs) -> Any:
        session, arguments = self._session, arguments_of(op, args, kwargs)
        strongest: dict[str, Origin] = {}
        for origin in (origin_or_untracked(argument.value) for argument in arguments):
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
            return healing.heal(session, conflict, error, self.handler(op), func, args, kwargs)
        if self.unfilled.pending:
            self.unfilled.saw(op, args, kwargs, result)
        if "meta" in strongest:
            self.unfilled.mixed_with_meta(op, arguments, result)
        written = (argument.device for argument in arguments if argument.is_written)
        site = session.visit(
            next(written, None) or next((device for device in strongest if device != "cpu"), "cpu")
        )
        for _, tensor in tensors_in(result):
            origin = origin_or_untracked(tensor)
            if not origin.id and origin.device in strongest:
                set_origin(tensor, strongest[origin.device])
        if site is not None:
            session.computed(site, op, result, args)
        return result


def _unless_in_backward(as_operator: Handler) -> Handler:
    """In backward, a dispatch mode or subclass shows us the engine's calls, whose tensors have no tags."""

    def handle(func: Any, args: Args, kwargs: Kwargs) -> Any:
        return func(*args, **kwargs) if private.in_backward() else as_operator(func, args, kwargs)

    return handle


def _note_slice_copy(session: Session, index: Any, arguments: list[Argument]) -> None:
    destination, value = arguments[0], arguments[-1]
    if value.slot != (2,) or value.device == destination.device or not torch.is_grad_enabled():
        return
    with private.untraced():
        is_cpu_scalar = value.device == "cpu" and value.value.dim() == 0
        if is_cpu_scalar or not value.value.requires_grad or is_stale_stand_in(value.value):
            return
        if not all(map(_is_basic, index if isinstance(index, tuple) else (index,))):
            return
    session.confirm(session.describe(Conflict("slice-copy", "__setitem__", [destination, value])))


def _is_basic(index: Any) -> bool:
    if isinstance(index, torch.Tensor):
        return index.dim() == 0 and index.dtype is not torch.bool
    return index is None or index is ... or isinstance(index, slice) or type(index) is int

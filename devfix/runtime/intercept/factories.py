"""Calls that make a tensor on a device that is named, or left to the default."""

import functools
from typing import TYPE_CHECKING, Any

import torch

from devfix.runtime import private
from devfix.runtime.conflict import Origin
from devfix.runtime.intercept import healing
from devfix.runtime.intercept.operands import Args, Handler, Kwargs, inherit, op_name, tensors_in
from devfix.runtime.tags import device_of, origin_of, set_origin
from devfix.runtime.virtual.machine import DeviceSpec, name_of
from devfix.trace.records import Chosen

if TYPE_CHECKING:
    from devfix.runtime.session import Session

_CONVERTING = frozenset({"tensor", "as_tensor", "asarray"})


def install(session: "Session") -> None:
    private.show_nested_factory_to_modes()
    session.handle(torch.Tensor.device.__get__, session.borrowed.read)
    for func in private.factories():
        session.handle(func, _handler(session, op_name(func)))


def _handler(session: "Session", op: str) -> Handler:
    as_operator = session.operator(op)

    def handle(func: Any, args: Args, kwargs: Kwargs) -> Any:
        if kwargs.get("device") is not None:
            return create(session, op, func, args, kwargs)
        default = private.default_device()
        if default is not None:
            return _make(session, op, func, args, kwargs, default, "default")
        if not _follows_an_argument(op, args, kwargs):
            return _make(session, op, func, args, kwargs, session.devices.default_type_device(), "default")
        return as_operator(func, args, kwargs)

    return handle


def _follows_an_argument(op: str, args: Args, kwargs: Kwargs) -> bool:
    """Whether the result takes the device of a tensor in the call, when none is named."""
    model = kwargs.get("out")
    if op in _CONVERTING:
        model = args[0] if args else kwargs.get("data", kwargs.get("obj"))
    elif op.startswith("sparse_"):
        position = 1 if op == "sparse_coo_tensor" else 2
        model = args[position] if len(args) > position else kwargs.get("values")
    return isinstance(model, torch.Tensor)


def create(session: "Session", op: str, func: Any, args: Args, kwargs: Kwargs) -> Any:
    """Runs a call that has a `device=`."""
    spec = kwargs["device"]
    return _make(session, op, func, args, kwargs, spec, name_of(spec)[1])


def create_on_cpu(session: "Session", op: str, func: Any, args: Args, kwargs: Kwargs) -> Any:
    """Runs a call that has neither a tensor nor a device, and may or may not make a tensor."""
    if kwargs.get("generator") is not None:
        return _make(session, op, func, args, kwargs, None, "default")
    result = func(*args, **kwargs)
    if isinstance(result, torch.Tensor) and origin_of(result) is None:
        tag_as_made(session, result, op, "default")
    return result


def tag_as_made(
    session: "Session", tensor: torch.Tensor, op: str, chosen: Chosen, parent: Origin | None = None
) -> None:
    origin = session.placed("factory", op, device_of(tensor), chosen, parent)
    origin.elements = tensor.numel()
    set_origin(tensor, origin)


def _make(
    session: "Session", op: str, func: Any, args: Args, kwargs: Kwargs, spec: DeviceSpec, chosen: Chosen
) -> Any:
    try:
        result = session.devices.create(op, func, args, kwargs, spec)
    except Exception as error:
        if kwargs.get("generator") is None or not session.devices.is_refusal(error):
            raise
        conflict = healing.conflict_in(session, op, args, kwargs, error, session.devices.name(spec))
        if conflict is None:
            raise
        retry = functools.partial(_make, session, op, spec=spec, chosen=chosen)
        return healing.heal(session, conflict, error, retry, func, args, kwargs)
    source = args[0] if op in _CONVERTING and args and isinstance(args[0], torch.Tensor) else None
    lender = session.borrowed.lender_of(spec) if source is None else None
    for _, tensor in tensors_in(result):
        if lender is not None:
            inherit(tensor, lender)
        origin = origin_of(tensor)
        if origin is None or not origin.id:
            parent = None if source is None else origin_of(source)
            tag_as_made(session, tensor, op, chosen, parent)
        else:
            session.visit(origin.device)
    return result

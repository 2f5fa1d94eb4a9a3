"""Calls that make a tensor on a device that is named, or left to the default."""

from typing import Any

import torch

from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Handler, Kwargs, op_name
from devfix.runtime.intercept.compute import Operators
from devfix.runtime.intercept.creation import CONVERTING, create, make
from devfix.runtime.intercept.repeatable import repeatable
from devfix.runtime.session import Session


def install(session: Session, operators: Operators) -> None:
    private.show_nested_factory_to_modes()
    session.handle(torch.Tensor.device.__get__, session.borrowed.read)
    for func in private.factories():
        op = op_name(func)
        session.handle(func, repeatable(session, op, _handler(session, operators, op)))


def _handler(session: Session, operators: Operators, op: str) -> Handler:
    as_operator = operators.handler(op)

    def handle(func: Any, args: Args, kwargs: Kwargs) -> Any:
        if kwargs.get("device") is not None:
            return create(session, op, func, args, kwargs)
        default = private.default_device()
        if default is not None:
            return make(session, op, func, args, kwargs, default, "default")
        if not _follows_an_argument(op, args, kwargs):
            return make(session, op, func, args, kwargs, session.devices.default_type_device(), "default")
        return as_operator(func, args, kwargs)

    return handle


def _follows_an_argument(op: str, args: Args, kwargs: Kwargs) -> bool:
    """Whether the result takes the device of a tensor in the call, when none is named."""
    model = kwargs.get("out")
    if op in CONVERTING:
        model = args[0] if args else kwargs.get("data", kwargs.get("obj"))
    elif op.startswith("sparse_"):
        position = 1 if op == "sparse_coo_tensor" else 2
        model = args[position] if len(args) > position else kwargs.get("values")
    return isinstance(model, torch.Tensor)

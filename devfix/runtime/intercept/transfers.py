"""`to`, `cuda`, `cpu`, `type` and `type_as`."""

from collections.abc import Callable
from typing import Any

import torch

from devfix.common.device_names import GPU, is_gpu
from devfix.runtime.core.arguments import Args, Handler, Kwargs
from devfix.runtime.core.specs import name_of
from devfix.runtime.core.tags import device_of
from devfix.runtime.intercept.compute import Operators
from devfix.runtime.intercept.legacy import LegacyType
from devfix.runtime.intercept.moved_parameters import MovedParameters
from devfix.runtime.session import Session

Reader = Callable[[Args, Kwargs], Any]
"""Gives where a call sends its tensor: a device spec, another tensor, or None if it names no place."""


def install(session: Session, operators: Operators, moved: MovedParameters) -> None:
    readers: dict[str, Reader] = {"to": _to, "type_as": _to, "cuda": _cuda, "cpu": _cpu, "type": _type}
    for op, read in readers.items():
        session.handle(getattr(torch.Tensor, op), _handler(session, moved, operators, op, read))


def _handler(
    session: Session, moved: MovedParameters, operators: Operators, op: str, read: Reader
) -> Handler:
    as_operator, unfilled = operators.handler(op), operators.unfilled

    def handle(func: Any, args: Args, kwargs: Kwargs) -> Any:
        if op == "type":
            args, kwargs = tuple(map(_native, args)), {key: _native(value) for key, value in kwargs.items()}
        destination = read(args, kwargs)
        if destination is None:
            return as_operator(func, args, kwargs)
        source = args[0]
        if moved.left_behind:
            args, kwargs = moved.check_operands(op, args, kwargs)
        result = session.devices.transfer(op, func, args, kwargs, destination)
        chosen = "like" if isinstance(destination, torch.Tensor) else name_of(destination)[1]
        session.transferred(source, result, op, device_of(result), chosen)
        if unfilled.pending:
            unfilled.saw(op, args, kwargs, result)
        return result

    return handle


def _native(value: Any) -> Any:
    return value.native if isinstance(value, LegacyType) else value


def _to(args: Args, kwargs: Kwargs) -> Any:
    if len(args) > 1:
        return None if isinstance(args[1], torch.dtype | type) else args[1]
    return next((kwargs[key] for key in ("device", "other", "tensor") if key in kwargs), None)


def _cuda(args: Args, kwargs: Kwargs) -> Any:
    spec = args[1] if len(args) > 1 else kwargs.get("device")
    return GPU if spec is None else spec


def _cpu(args: Args, kwargs: Kwargs) -> Any:
    return "cpu"


def _type(args: Args, kwargs: Kwargs) -> Any:
    wanted = args[1] if len(args) > 1 else kwargs.get("dtype")
    if isinstance(wanted, str):
        is_cuda = wanted.startswith("torch.cuda.")
    elif isinstance(wanted, type):
        is_cuda = wanted is not torch.Tensor and getattr(wanted, "is_cuda", False)
    else:
        return None
    if not is_cuda:
        return "cpu"
    # A CUDA type names no index, and leaves a tensor on the GPU that it is on.
    return args[0] if is_gpu(device_of(args[0])) else GPU

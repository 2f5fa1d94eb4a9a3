"""The constructors that no function mode sees: `from_numpy`, `Tensor(...)`, `FloatTensor(...)`."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from devfix.common.device_names import GPU, type_of
from devfix.runtime.core import patches, private
from devfix.runtime.core.arguments import Args, Kwargs
from devfix.runtime.core.conflict import about
from devfix.runtime.core.faults import hide_our_frames
from devfix.runtime.core.specs import name_of
from devfix.runtime.core.tags import device_of, origin_of
from devfix.runtime.intercept.creation import tag_as_made
from devfix.runtime.intercept.repeatable import clear
from devfix.runtime.session import Session
from devfix.trace.records import Chosen

_KINDS = ("Float", "Double", "Half", "BFloat16", "Byte", "Char", "Short", "Int", "Long", "Bool")


class LegacyType(type):
    """Stands for `torch.FloatTensor` or one of its kin, which cannot be patched or subclassed."""

    native: Any
    construct: Callable[..., torch.Tensor]

    def __call__(cls, *args: Any, **kwargs: Any) -> torch.Tensor:
        try:
            return cls.construct(*args, **kwargs)
        except Exception as error:
            hide_our_frames(error)
            raise

    def __instancecheck__(cls, value: object) -> bool:
        if not isinstance(value, torch.Tensor):
            return False
        device = device_of(value)
        with private.untraced():
            is_alike = value.dtype == cls.native.dtype and value.layout == torch.strided
        return is_alike and type_of(device) == (GPU if cls.native.is_cuda else "cpu")

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.native, name)


def install(session: Session) -> None:
    for module, prefix in ((torch, ""), (torch.cuda, "cuda.")):
        for name in (f"{kind}Tensor" for kind in _KINDS):
            native = getattr(module, name)
            construct = staticmethod(_constructor(session, prefix + name, native))
            members = {"native": native, "construct": construct, "__module__": module.__name__}
            patches.replace(module, **{name: LegacyType(name, (), members)})
    new = _constructor(session, "Tensor", private.NativeTensor.__new__)
    patches.replace(torch.Tensor, __new__=staticmethod(new))
    from_numpy = _constructor(session, "from_numpy", torch.from_numpy)
    patches.replace(torch, from_numpy=functools.wraps(torch.from_numpy)(from_numpy))
    _accept_stand_ins(session)


def _constructor(session: Session, op: str, native: Any) -> Callable[..., torch.Tensor]:
    def construct(*args: Any, **kwargs: Any) -> torch.Tensor:
        try:
            with private.untraced():
                tensor: torch.Tensor = _construct(session, op, native, args, kwargs)
                if session.recorder.results and op != "from_numpy" and _are_sizes(args):
                    clear(tensor)
        except Exception as error:
            hide_our_frames(error)
            raise
        origin = origin_of(tensor)
        if origin is None or not origin.id:
            tag_as_made(session, tensor, op, _chosen(op, kwargs))
        return tensor

    return construct


def _construct(session: Session, op: str, native: Any, args: Args, kwargs: Kwargs) -> Any:
    try:
        return session.devices.construct(op, native, args, kwargs)
    except RuntimeError as error:
        if not str(error).startswith("legacy constructor expects device type: cpu"):
            raise
        device = session.devices.name(kwargs["device"])
        session.visit(device)
        session.recorder.get_past(about("legacy-device", op, "cpu", device), error, only_if_direct=True)
    return session.devices.move(session.devices.construct(op, native, args, {}), device)


def _are_sizes(args: Args) -> bool:
    return all(isinstance(each, int | type | torch.Size) for each in args)


def _chosen(op: str, kwargs: Kwargs) -> Chosen:
    if kwargs.get("device") is not None:
        return name_of(kwargs["device"])[1]
    return "current" if op.startswith("cuda.") else "default"


def _accept_stand_ins(session: Session) -> None:
    set_type = torch.set_default_tensor_type

    @functools.wraps(set_type)
    def set_default_tensor_type(t: Any, /) -> None:
        if isinstance(t, str):
            t = functools.reduce(getattr, t.split(".")[1:], torch)
        session.devices.set_default_type(set_type, t.native if isinstance(t, LegacyType) else t)

    patches.replace(torch, set_default_tensor_type=set_default_tensor_type)

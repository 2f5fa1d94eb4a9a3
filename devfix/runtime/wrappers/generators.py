"""Where each `torch.Generator` was made, and RNG states that were moved to a GPU."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import torch

from devfix.common.device_names import is_gpu
from devfix.runtime.core.conflict import Argument, Conflict, Slot
from devfix.runtime.core.patches import Function, around, replace, stand_in_for
from devfix.runtime.core.private.natives import NativeGenerator
from devfix.runtime.core.specs import DeviceSpec, name_of, resolved
from devfix.runtime.core.tags import device_of, set_origin
from devfix.runtime.session import Session

_NOT_ON_HOST = "RNG state must be a torch.ByteTensor"


class Generator(NativeGenerator, metaclass=stand_in_for(NativeGenerator)):  # type: ignore[metaclass]
    """`torch.Generator`, with room for an origin."""

    session: ClassVar[Session]
    make_virtual: ClassVar[Callable[[DeviceSpec], Any] | None] = None
    """Makes the generator of a virtual GPU."""

    def __new__(cls, device: DeviceSpec = None) -> Self:
        _, chosen = name_of(device)
        generator: Self = cls._untraced(device)
        name = resolved(device)
        set_origin(generator, cls.session.placed("factory", "Generator", name, chosen))
        return generator

    def __init__(self, device: DeviceSpec = None) -> None:
        pass

    @classmethod
    def _untraced(cls, device: DeviceSpec) -> Any:
        if cls.make_virtual is not None and is_gpu(name_of(device)[0]):
            return cls.make_virtual(device)
        return NativeGenerator.__new__(cls, "cpu" if device is None else device)  # type: ignore[call-arg]

    def set_state(self, new_state: torch.Tensor) -> Any:
        return super().set_state(state_on_host(new_state, "set_state", (1,)))


# A pickle names the class, and must load where devfix is not installed.
Generator.__module__ = "torch"


def state_on_host(state: Any, op: str, slot: Slot) -> Any:
    """An RNG state is a CPU tensor, whichever device it is for."""
    if not isinstance(state, torch.Tensor) or not is_gpu(device := device_of(state)):
        Generator.session.visit("cpu")
        return state
    conflict = Conflict("host", op, [Argument(state, slot, device)], _NOT_ON_HOST, required="cpu")
    return Generator.session.devices.move(state, Generator.session.refuse(conflict, TypeError(_NOT_ON_HOST)))


def install(session: Session) -> None:
    Generator.session = session
    replace(torch, Generator=Generator)

    def set_rng_state(original: Function, new_state: torch.Tensor, *args: Any, **kwargs: Any) -> None:
        original(state_on_host(new_state, "set_rng_state", (0,)), *args, **kwargs)

    around("set_rng_state", torch.random, torch)(set_rng_state)
    around("set_rng_state", torch.cuda.random, torch.cuda)(set_rng_state)

    @around("set_rng_state_all", torch.cuda.random, torch.cuda)
    def set_rng_state_all(original: Function, new_states: Any) -> None:
        original([state_on_host(state, "set_rng_state_all", (0, i)) for i, state in enumerate(new_states)])

"""Random operators on a virtual GPU draw from that GPU's generator, and leave the CPU's alone."""

import os
import threading
from typing import Any

import torch

from devfix.common.device_names import index_in, is_gpu, type_of
from devfix.runtime.core.arguments import Args, Handler, Kwargs, arguments_of
from devfix.runtime.core.tags import device_of
from devfix.runtime.cuda_rules import wording
from devfix.runtime.virtual.kernel_check import refusal
from devfix.runtime.virtual.machine import VirtualMachine

# Many operators take no generator, so the CPU's stands in for the GPU's while one runs.
_borrowing = threading.RLock()


def with_cpu_generator(kwargs: Kwargs, device: str) -> Kwargs:
    """Checks the call's generator against `device`, and gives the keywords for the CPU's kernel."""
    generator = kwargs.get("generator")
    if not isinstance(generator, torch.Generator) or device == "meta":
        return kwargs
    found = device_of(generator)
    if type_of(found) != type_of(device):
        raise refusal(RuntimeError(wording.wrong_generator(device, found)))
    return {**kwargs, "generator": generator.draw()} if is_gpu(found) else kwargs  # type: ignore[attr-defined]


def drawing_on_gpu(machine: VirtualMachine, kernel: Handler | None) -> Handler:
    def run(func: Any, args: Args, kwargs: Kwargs) -> Any:
        first = (
            args[0] if args and isinstance(args[0], torch.Tensor) else arguments_of("", args, kwargs)[0].value
        )
        return draw(machine, device_of(first), kernel, func, args, kwargs)

    return run


def draw(
    machine: VirtualMachine, device: str, kernel: Handler | None, func: Any, args: Args, kwargs: Kwargs
) -> Any:
    if kwargs.get("generator") is not None or machine.default_generator is None or device == "cpu":
        return kernel(func, args, kwargs) if kernel else func(*args, **kwargs)
    cpu = torch.default_generator
    with _borrowing:
        saved = cpu.get_state()
        cpu.set_state(machine.default_generator(index_in(device)).get_state())
        try:
            return kernel(func, args, kwargs) if kernel else func(*args, **kwargs)
        finally:
            cpu.set_state(saved)


def reset_lock_after_fork() -> None:
    """A fork would inherit the lock from a thread that it does not have."""
    os.register_at_fork(after_in_child=_borrowing._at_fork_reinit)  # type: ignore[attr-defined]

"""CUDA does not survive a fork. Once a process has asked the driver for anything, its forks have no GPU."""

import os
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from devfix.common.device_names import is_gpu
from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Kwargs, is_in_place, op_name, tensors_in
from devfix.runtime.core.faults import hide_our_frames
from devfix.runtime.core.private import bindings
from devfix.runtime.core.tables import names
from devfix.runtime.core.tags import device_of, origin_of, tag_holder
from devfix.runtime.record.failures import forks
from devfix.runtime.session import Session
from devfix.runtime.virtual.machine import AcceleratorError, VirtualMachine

_ASKING_THE_DRIVER = names("__getitem__ item tolist __bool__ __int__ __float__ __repr__ __reduce_ex__")
"""Besides these, a call needs the GPU if it writes there or makes a tensor that is no view."""


def install(session: Session, machine: VirtualMachine) -> None:
    had_started = False

    def before() -> None:
        nonlocal had_started
        had_started = torch.cuda.is_initialized()

    def in_child() -> None:
        if machine.has_asked_driver and not machine.refuse_in_fork:
            fork = _Fork(session)
            machine.refuse_in_fork = fork.refuse_new_use
            if had_started:
                private.push_mode(fork)

    bindings.provide(is_in_bad_fork=lambda: machine.refuse_in_fork is not None)
    os.register_at_fork(before=before, after_in_child=in_child)


class _Fork(TorchFunctionMode):
    """As a mode, it watches the GPU tensors that came from the parent."""

    def __init__(self, session: Session) -> None:
        self._recorder = session.recorder
        self._was_healed = False
        """From then on the fork has GPU tensors, and what torch does with them is no new fault."""
        self._has_used_old = False
        self._inherited = session.recorder.placed_so_far()

    def refuse_new_use(self) -> None:
        if not (self._was_healed or self._has_used_old) or self._recorder.is_called_by_project():
            self._recorder.get_past(forks.conflict(), RuntimeError(forks.NEW_USE))
            self._was_healed = True

    def __torch_function__(self, func: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None) -> Any:
        try:
            result = func(*args, **(kwargs or {}))
            if not self._was_healed:
                self._check(op_name(func), args, result)
        except Exception as error:
            hide_our_frames(error)
            raise
        return result

    def _check(self, op: str, args: Args, result: Any) -> None:
        with private.untraced():
            used = [tensor for _, tensor in tensors_in(args) if is_gpu(device_of(tensor))]
            if not used:
                return
            is_view = all(tag_holder(each) is tag_holder(used[0]) for _, each in tensors_in(result))
        origin = origin_of(used[0])
        if self._has_used_old and not (origin and origin.id in self._inherited):
            return
        if op in _ASKING_THE_DRIVER or (is_in_place(op) and op != "requires_grad_") or not is_view:
            self._recorder.get_past(forks.conflict(used[0]), AcceleratorError(forks.OLD_USE))
            self._has_used_old = True

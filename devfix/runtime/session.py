"""Starts tracing in this process, on real or virtual GPUs."""

import functools
import os
import threading
from contextlib import AbstractContextManager
from typing import Any

import torch

from devfix.runtime import unseen
from devfix.runtime.conflict import Conflict, Origin
from devfix.runtime.intercept import (
    compute,
    copies,
    custom_functions,
    factories,
    grouping,
    legacy,
    optimizers,
    transfers,
)
from devfix.runtime.intercept.borrowed import BorrowedDevices
from devfix.runtime.intercept.devices import Devices
from devfix.runtime.intercept.faults import attribute_warnings_to_callers, contained
from devfix.runtime.intercept.gradients import Gradients
from devfix.runtime.intercept.mode import Interceptor
from devfix.runtime.intercept.moves import Moves
from devfix.runtime.intercept.operands import Handler
from devfix.runtime.record import Recorder, Witness
from devfix.runtime.tags import unseen as unseen_origin
from devfix.runtime.virtual import api, inspection
from devfix.runtime.virtual.devices import VirtualDevices
from devfix.runtime.virtual.machine import Machine
from devfix.trace import records
from devfix.trace.settings import Settings


class Session:
    """Joins the machine, the interceptor and the recorder. A fault in the recorder stops here."""

    def __init__(self, settings: Settings) -> None:
        self.virtual = settings.gpus is not None or torch.cuda.device_count() == 0
        self.recorder = recorder = Recorder(settings, virtual=self.virtual)
        self.machine = Machine(settings.gpus) if self.virtual else None
        self.devices = Devices() if self.machine is None else VirtualDevices(self.machine, self)
        self.moves = Moves(self)
        self.borrowed = BorrowedDevices()
        self._mode = Interceptor(functools.partial(compute.route, self), recorder.emit)

        self.visit = contained(recorder.visit, recorder.emit)
        self.transferred = contained(recorder.transferred, recorder.emit)
        self.witness = contained(recorder.witness, recorder.emit)
        self.backward = contained(recorder.backward, recorder.emit)
        self.grad_read = contained(recorder.grad_read, recorder.emit)
        self._placed = contained(recorder.placed, recorder.emit)

    def placed(
        self,
        kind: records.PlacementKind,
        op: str,
        device: str,
        chosen: records.Chosen,
        parent: Origin | None = None,
    ) -> Origin:
        return self._placed(kind, op, device, chosen, parent) or unseen_origin(device)

    def confirm(self, witness: Witness | None) -> str | None:
        return None if witness is None else self.recorder.confirm(witness)

    def settle(self, witness: Witness | None, error: Exception) -> str:
        """Records the mismatch. Gives the device to heal onto, or raises `error` with its cause added."""
        target = self.confirm(witness)
        if target is None:
            raise error if witness is None else self.recorder.explain(witness, error)
        return target

    def refuse(self, conflict: Conflict, error: Exception) -> str:
        """`settle`, for a conflict on the line that is running."""
        return self.settle(self.witness(conflict), error)

    def handle(self, func: Any, handler: Handler) -> None:
        """Runs `handler(func, args, kwargs)` in place of a torch function, with the mode off."""
        self._mode.handlers[func] = handler

    def operator(self, op: str) -> Handler:
        """The handler that an ordinary function of that name gets."""
        return compute.operator(self, op)

    def intercepting(self) -> AbstractContextManager[None]:
        """Turns the mode on again inside a handler."""
        return self._mode.active()

    def is_intercepting(self) -> bool:
        return self._mode.is_active()

    def install(self) -> None:
        for part in (factories, transfers, legacy, copies, custom_functions, grouping, optimizers):
            part.install(self)
        Gradients(self).install()
        self.moves.install()
        if self.virtual:
            _hide_real_gpus()
            inspection.install(self)
            api.install(self)
        unseen.install(self)
        attribute_warnings_to_callers()
        self._mode.install()
        gpus = torch.cuda.device_count() if self.machine is None else self.machine.count
        self.recorder.emit(records.Machine(self.virtual, gpus, str(torch.__version__)))


_session: Session | None = None
_starting = threading.RLock()


def start(settings: Settings) -> Session:
    """Traces this thread and every later one. A second call gives the first call's session."""
    global _session
    with _starting:
        if _session is None:
            _session = Session(settings)
            _session.install()
        return _session


def current() -> Session | None:
    return _session


def _hide_real_gpus() -> None:
    """Native code that looks for the driver finds no GPU. `os.environ` stays as the program expects it."""
    if torch.version.cuda or torch.version.hip:
        os.putenv("CUDA_VISIBLE_DEVICES", "")

"""Decides whether a GPU user could have avoided a mismatch. If so it is healed, and nobody hears of it."""

import threading
from dataclasses import dataclass
from types import FrameType
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

from devfix.common.device_names import is_gpu
from devfix.runtime import callers
from devfix.runtime.core import private
from devfix.runtime.core.conflict import Argument, Conflict
from devfix.runtime.core.tags import device_of, origin_or_untracked
from devfix.runtime.lift.device_sources import are_hard_coded, sources_of
from devfix.runtime.lift.roles import is_named_for_cpu_inputs, is_named_for_host
from devfix.runtime.lift.suites import tests
from devfix.runtime.lift.values import Values, tensors_of
from devfix.runtime.record import Incident
from devfix.runtime.record.journal import Journal
from devfix.runtime.record.stack import Call, all_frames, first_argument
from devfix.runtime.session import Session
from devfix.trace.records import DeviceError, Mismatch, Notice, Operand, Placement

_DEPTH = 32
_NOTHING = Mismatch("", "operands", "", "", (), (), "", "healed")


@dataclass
class Crossing:
    """One call that the caller is making."""

    devices: set[str]
    """Those of its inputs, and any that it names."""
    copies_to_host: int
    needed_host: bool = False

    @property
    def gpu(self) -> str | None:
        """Where its inputs are, if they are all on one GPU."""
        return next(filter(is_gpu, self.devices), None) if len(self.devices) == 1 else None


class _Running(threading.local):
    crossing: Crossing | None = None
    library_crossing: Crossing | None = None
    """The innermost that goes into the library."""


class Blame:
    def __init__(self, session: Session, values: Values, gpu: str, *, heals: bool) -> None:
        self.running = _Running()
        self.named: set[str] = set()
        """The devices that the caller has ever given to the library."""
        self._session, self._values, self._gpu, self._heals = session, values, gpu, heals

    def screen(self, conflict: Conflict) -> Incident | None:
        crossing = self.running.crossing
        home = (crossing and crossing.gpu) or self._gpu
        if crossing and conflict.kind == "host":
            crossing.needed_host = True
        if conflict.kind == "primary" and conflict.required:
            # A user of DataParallel would have chosen its first GPU, where it also gathers its results.
            self.named.add(conflict.required)
        with private.untraced():
            is_fault = self._is_library_fault(conflict, crossing, home)
        if is_fault:
            incident = self._session.recorder.describe_unscreened(conflict)
            if not _is_ignored(incident):
                return incident
        devices = [each.device for each in conflict.arguments]
        written = (each.device for each in conflict.arguments if each.is_written)
        target = conflict.required or next(written, home if home in devices else max(devices))
        return Incident(_NOTHING, target, is_silent=True)

    def returned(self, crossing: Crossing, callee: str, result: Any) -> None:
        """For a call into the library. Raises if it has a fault and healing is off."""
        session, tensors = self._session, tensors_of(result)
        used_host = crossing.needed_host or session.recorder.copies_to_host > crossing.copies_to_host
        for tensor in tensors if crossing.gpu and not used_host else ():
            quiet = self._quiet_cpu_result(tensor, callee, crossing.gpu) if crossing.gpu else None
            if quiet and not _is_ignored(quiet):
                session.settle(quiet, RuntimeError(quiet.mismatch.error))

    def _is_library_fault(self, conflict: Conflict, crossing: Crossing | None, home: str) -> bool:
        frames = Call(self._session.recorder.project, _DEPTH).frames
        if not frames:
            return conflict.kind == "operands" and self._is_handed_to_callback(conflict)
        if crossing and crossing.devices and not crossing.gpu:
            return False
        return self._is_unavoidable(conflict, home, frames) and not self._is_for_host(frames)

    def _is_unavoidable(self, conflict: Conflict, home: str, frames: list[FrameType]) -> bool:
        if conflict.kind == "host":
            # The caller could have left lengths, or RNG state, on the CPU.
            steps = (self._values.deciding(each.value) for each in conflict.arguments)
            return "numpy" in conflict.error.lower() or any(step and step.frames for step in steps)
        if conflict.kind == "primary":
            return False
        if conflict.kind == "generator":
            return self._is_left_by_library(conflict.arguments[-1], frames)
        # Some conflicts are about a tensor's history, and then no device is wrong.
        strays = [each for each in conflict.arguments if each.device != home]
        return not strays or any(self._is_left_by_library(each, frames) for each in strays)

    def _is_handed_to_callback(self, conflict: Conflict) -> bool:
        """The library gave the caller's model, or another callback, a CPU tensor of its own making."""
        project = self._session.recorder.project
        steps = (self._values.deciding(each.value) for each in conflict.arguments if each.device == "cpu")
        makers = {
            (frame.span.path, frame.function)
            for step in steps
            if step and step.kind == "factory" and step.chosen == "default"
            for frame in step.frames
        }
        frames = Call(project, _DEPTH, past_callers=True).frames if makers else []
        running = {(project.path_of(each.f_code.co_filename), each.f_code.co_qualname) for each in frames}
        crossing = self.running.library_crossing
        return bool(makers & running and crossing and crossing.gpu) and not self._is_for_host(frames)

    def _is_for_host(self, frames: list[FrameType]) -> bool:
        """A module counts while it is being built, since users build on the CPU and move afterwards."""
        if any(map(_builds_module, frames)) or self._is_loading_data():
            return True
        recorder, entry = self._session.recorder, frames[-1].f_code
        path = recorder.project.path_of(entry.co_filename)
        if is_named := is_named_for_cpu_inputs(path, entry.co_qualname):
            message = f"`{entry.co_qualname}` in {path} fails on a GPU; by its name it is for the CPU alone"
            recorder.emit(Notice("unsupported", message))
        return is_named

    def _is_loading_data(self) -> bool:
        """The `Dataset` may be the caller's own, and a loader also calls `collate_fn`."""
        path_of = self._session.recorder.project.path_of
        for frame in all_frames():
            file = frame.f_code.co_filename
            if frame.f_globals.get("__name__") == DataLoader.__module__:
                return True
            if (path_of(file) or file in callers.files) and issubclass(type(first_argument(frame)), Dataset):
                return True
        return False

    def _is_left_by_library(self, argument: Argument, frames: list[FrameType]) -> bool:
        step = self._values.deciding(argument.value)
        if step is None or not step.frames or step.kind == "batch":
            return False
        if step.chosen == "default" or (step.op in ("cpu", "cuda", "type") and not step.via):
            return True
        # Any other device comes from a setting, which a GPU user would have set.
        if is_gpu(argument.device):
            return argument.device not in self.named
        sources = sources_of(self._session.recorder.project.root, step.frames)
        return are_hard_coded(sources) or self._names_stale_device(step, frames)

    def _names_stale_device(self, step: Placement, running: list[FrameType]) -> bool:
        sources = sources_of(self._session.recorder.project.root, step.frames)
        return any(self._values.stored.is_stale(each, running) for each in sources)

    def _quiet_cpu_result(self, tensor: torch.Tensor, callee: str, gpu: str) -> Incident | None:
        with private.untraced():
            if device_of(tensor) != "cpu":
                return None
            # CUDA takes scalars and indices from the CPU.
            is_data = tensor.is_floating_point() or tensor.is_complex() or tensor.dtype is torch.bool
            step = self._values.deciding(tensor)
            if not (is_data and tensor.dim() and tensor.numel() and step and step.frames):
                return None
            if step.kind == "batch" or is_named_for_host(step.frames[-1].span.path, callee):
                return None
            is_made_astray = step.kind == "factory" and self._names_stale_device(step, [])
            if self._values.is_on_host_by_choice(tensor) and not is_made_astray:
                return None
            operand = Operand(
                ("return",),
                "cpu",
                origin_or_untracked(tensor).id,
                requires_grad=tensor.requires_grad and tensor.is_leaf,
                dtype=str(tensor.dtype),
            )
        error = f"`{callee}` is given tensors on {gpu}, and returns one on the CPU"
        action: Any = "healed" if self._heals else "raised"
        found = DeviceError("", "cpu-result", "return", error, step.frames, (operand,), gpu, action)
        return Incident(Journal.identify(found), gpu if self._heals else None)


def _builds_module(frame: FrameType) -> bool:
    return frame.f_code.co_name == "__init__" and issubclass(type(first_argument(frame)), nn.Module)


def _is_ignored(incident: Incident) -> bool:
    return incident.heal_onto is None and bool(tests.is_ignored and tests.is_ignored(incident.mismatch))

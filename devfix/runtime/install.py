"""Starts tracing in this process. It is the only file that knows every part."""

import dataclasses
import threading

import torch

from devfix.runtime import weightless, wrappers
from devfix.runtime.core import real_gpus
from devfix.runtime.core.faults import contained
from devfix.runtime.core.mode import Interceptor
from devfix.runtime.core.private import bindings
from devfix.runtime.intercept import (
    copies,
    custom_functions,
    factories,
    gradient_hooks,
    grouping,
    legacy,
    optimizers,
    transfers,
)
from devfix.runtime.intercept.compute import Operators
from devfix.runtime.intercept.gradients import Backward
from devfix.runtime.intercept.moved_parameters import MovedParameters
from devfix.runtime.intercept.refusals import RealGpus
from devfix.runtime.lift import lifter
from devfix.runtime.record import Recorder
from devfix.runtime.record.blind import BlindRecorder
from devfix.runtime.session import Session
from devfix.runtime.virtual import api, flex_attention, inspection, quantized, saved_tensors, torchscript
from devfix.runtime.virtual.gpus import VirtualGpus
from devfix.runtime.virtual.graph_nodes import GraphNodes
from devfix.runtime.virtual.machine import VirtualMachine
from devfix.runtime.virtual.no_gpus import NoGpus
from devfix.trace.records import Machine
from devfix.trace.settings import Settings

_session: Session | None = None
_starting = threading.RLock()


def start(settings: Settings) -> Session:
    """Traces this thread and every later one. A second call gives the first call's session."""
    global _session
    with _starting:
        if _session is None:
            _session = _install(settings)
        return _session


def current() -> Session | None:
    return _session


def _install(settings: Settings) -> Session:
    if settings.lift and settings.gpus is None and (settings.weightless or torch.cuda.device_count() < 2):
        settings = dataclasses.replace(settings, gpus=2)
    is_virtual = settings.gpus is not None or settings.weightless or torch.cuda.device_count() == 0
    has_machine = is_virtual and settings.gpus != 0
    machine = VirtualMachine(settings.gpus, settings.shell_gpus, settings.gpu_memory) if has_machine else None
    recorder = BlindRecorder(settings) if settings.is_blind else Recorder(settings)
    mode = Interceptor(recorder.emit)
    devices = (
        VirtualGpus(machine, recorder, mode)
        if machine
        else NoGpus(recorder)
        if is_virtual
        else RealGpus(recorder)
    )
    session = Session(recorder, mode, devices)
    recorder.install()
    operators = _install_handlers(session)
    if is_virtual and (torch.version.cuda or torch.version.hip):
        real_gpus.hide()
    if isinstance(devices, NoGpus):
        devices.install()
    if machine:
        inspection.install(session, operators)
        GraphNodes(session).install()
        saved_tensors.install(session)
        flex_attention.install(session)
        quantized.install(session, operators)
        torchscript.install(devices)
        api.install(session, machine)
    if settings.weightless:
        weightless.install(recorder)
    wrappers.install(session)
    mode.install(operators.route)
    gpus = machine.count if machine else torch.cuda.device_count()
    description = Machine(is_virtual, gpus, str(torch.__version__))
    recorder.emit(description)
    if settings.lift:
        lifter.install(session, gpus, heals=settings.heal)
        if machine:
            # With one stream for all devices, a seeded test sees the numbers that it was written for.
            machine.default_generator = None
    if not is_virtual:
        _name_gpu_when_started(recorder, description)
    return session


def _install_handlers(session: Session) -> Operators:
    moved = MovedParameters(session)
    operators = Operators(session, moved)
    factories.install(session, operators)
    transfers.install(session, operators, moved)
    legacy.install(session)
    copies.install(session, operators)
    custom_functions.install(session)
    gradient_hooks.install(session)
    grouping.install(session)
    optimizers.install(session)
    Backward(session, moved).install()
    moved.install()
    operators.unfilled.install()
    return operators


def _name_gpu_when_started(recorder: Recorder, machine: Machine) -> None:
    """Asking now would start CUDA, which a program that is yet to fork cannot afford."""

    def name() -> None:
        recorder.emit(dataclasses.replace(machine, gpu_name=torch.cuda.get_device_name(0)))

    bindings.when_cuda_starts(contained(name, recorder.emit))

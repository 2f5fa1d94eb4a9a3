"""Streams and events. All work is done by the time a call returns, so there is never anything to wait for."""

import itertools
import threading
import time
from typing import Any, ClassVar, Self

import torch

from devfix.common.device_names import is_gpu
from devfix.runtime.core.patches import Function, nothing, replace, stand_in_for
from devfix.runtime.core.private import bindings
from devfix.runtime.core.private.natives import NativeEvent, NativeStream
from devfix.runtime.core.specs import DeviceSpec, name_of
from devfix.runtime.core.tags import device_of
from devfix.runtime.session import Session
from devfix.runtime.virtual.machine import VirtualMachine

_CUDA = 1
"""c10::DeviceType::CUDA."""
_stream_ids = itertools.count(1)


class _ThreadStreams(threading.local):
    def __init__(self) -> None:
        self.current: dict[int, int] = {}
        """Stream ids by GPU index. The default stream is 0."""
        self.entered: list[tuple[torch.Stream, torch.Stream]] = []


_thread = _ThreadStreams()


class Stream(NativeStream):
    """`torch.cuda.Stream`."""

    machine: ClassVar[VirtualMachine]
    priority = 0

    def __new__(cls, device: DeviceSpec = None, priority: int = 0, **identity: int) -> Self:
        identity = identity or {
            "stream_id": next(_stream_ids),
            "device_index": cls.machine.index_of(device),
            "device_type": _CUDA,
        }
        stream = super().__new__(cls, **identity)
        stream.priority = priority
        return stream

    @property
    def cuda_stream(self) -> int:
        return self.stream_id

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -3

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return torch.cuda.is_current_stream_capturing()

    def record_event(self, event: Any = None) -> Any:
        event = event or Event()
        event.record(self)
        return event

    synchronize = wait_event = wait_stream = nothing

    def __enter__(self) -> Self:
        _thread.entered.append((_current_stream(self.device_index), _current_stream(self.machine.current)))
        _select(self.stream_id, self.device_index)
        return self

    def __exit__(self, *exception: object) -> None:
        for previous in _thread.entered.pop():
            _select(previous.stream_id, previous.device_index)

    def __repr__(self) -> str:
        return f"<torch.cuda.Stream device={self.device} cuda_stream={self.stream_id:#x}>"


class ExternalStream(Stream):
    def __new__(cls, stream_ptr: int, device: DeviceSpec = None) -> Self:
        index = cls.machine.index_of(device)
        return super().__new__(cls, stream_id=stream_ptr, device_index=index, device_type=_CUDA)


class Event:
    """`torch.cuda.Event`. It measures wall-clock time."""

    def __init__(
        self,
        enable_timing: bool = False,
        blocking: bool = False,
        interprocess: bool = False,
        external: bool = False,
    ) -> None:
        self.device: torch.device | None = None
        self._timed = enable_timing
        self._recorded_at: float | None = None

    def record(self, stream: torch.Stream | None = None) -> None:
        self.device = (stream or torch.cuda.current_stream()).device
        self._recorded_at = time.perf_counter()

    def elapsed_time(self, end_event: "Event") -> float:
        if not (self._timed and end_event._timed):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        if self._recorded_at is None or end_event._recorded_at is None:
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return (end_event._recorded_at - self._recorded_at) * 1000

    def query(self) -> bool:
        return True

    synchronize = wait = nothing


class AnyStream(NativeStream, metaclass=stand_in_for(NativeStream)):  # type: ignore[metaclass]
    """`torch.Stream`, which makes a stream for any type of device."""

    def __new__(cls, device: DeviceSpec = None, **options: Any) -> Any:
        if options.get("device_type", _CUDA) == _CUDA and _means_gpu(device):
            return Stream(device, **options)
        return NativeStream(**options) if device is None else NativeStream(device, **options)


class AnyEvent(NativeEvent, metaclass=stand_in_for(NativeEvent, Event)):  # type: ignore[metaclass]
    """`torch.Event`."""

    def __new__(cls, device: DeviceSpec = None, **options: Any) -> Any:
        return Event(**options) if _means_gpu(device) else NativeEvent(device, **options)


def install(session: Session, machine: VirtualMachine) -> None:
    Stream.machine = machine
    for module in (torch.cuda, torch.cuda.streams):
        replace(module, Stream=Stream, ExternalStream=ExternalStream, Event=Event)
    replace(torch, Stream=AnyStream, Event=AnyEvent)

    def identify(stream_id: int, index: int) -> tuple[int, int, int]:
        machine.require(index)
        return stream_id, index, _CUDA

    bindings.provide(
        current_stream_identity=lambda index: identify(_thread.current.get(index, 0), index),
        default_stream_identity=lambda index: identify(0, index),
        external_stream_identity=identify,
        raw_stream=lambda index: _thread.current.get(index, 0),
        select_stream_by_identity=lambda stream_id, device_index, device_type: _select(
            stream_id, device_index
        ),
        current_stream=_current_stream,
        select_stream=lambda stream: _select(stream.stream_id, stream.device_index),
        synchronize_device=machine.require,
        wait=nothing,
        set_sync_debug_mode=nothing,
        sync_debug_mode=lambda: 0,
    )
    session.handle(torch.Tensor.record_stream, _record_stream)


def _means_gpu(device: DeviceSpec) -> bool:
    return device is None or is_gpu(name_of(device)[0])


def _current_stream(index: int) -> Stream:
    Stream.machine.require(index)
    return Stream(stream_id=_thread.current.get(index, 0), device_index=index, device_type=_CUDA)


def _select(stream_id: int, index: int) -> None:
    """As on CUDA, selecting a stream selects its device too."""
    Stream.machine.current = index
    _thread.current[index] = stream_id


def _record_stream(func: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if not is_gpu(device_of(args[0])):
        func(*args, **kwargs)

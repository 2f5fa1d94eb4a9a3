"""Storages that report their virtual device and can be made on one.

That is all `torch.save`, `torch.load` and pickle need: torch's own code writes `cuda:1` into the file and
asks for a storage there on the way back, so the files are those of real CUDA.
"""

import contextlib
import threading
import weakref
from collections.abc import Iterator
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.multiprocessing import reductions

from devfix.common.device_names import is_gpu
from devfix.runtime.core.conflict import Origin
from devfix.runtime.core.patches import Function, around, replace
from devfix.runtime.core.private import NativeStorage, untraced
from devfix.runtime.core.private.natives import NativeDevice
from devfix.runtime.core.specs import DeviceSpec
from devfix.runtime.core.tags import origin_of, set_origin
from devfix.runtime.virtual.machine import VirtualMachine

_real_device = NativeStorage.device.__get__
_DLPACK_NEEDS_CURRENT = torch.__version__ >= "2.9"


class _HostView(threading.local):
    is_active = False


_host_view = _HostView()


def install(machine: VirtualMachine) -> None:
    def new(cls: type, *args: Any, device: DeviceSpec = None, **kwargs: Any) -> Any:
        name, chosen = machine.resolve(device)
        if not is_gpu(name):
            placement = {} if device is None else {"device": device}
            return NativeStorage.__new__(cls, *args, **placement, **kwargs)
        storage: Any = NativeStorage.__new__(cls, *args, **kwargs)
        set_origin(storage, Origin(name, chosen=chosen))
        return storage

    replace(torch.UntypedStorage, __new__=staticmethod(new), device=property(_device))

    @around("__getitem__", torch.UntypedStorage)
    def get_item(original: Function, storage: torch.UntypedStorage, index: Any) -> Any:
        return (
            _like(original(storage, index), storage) if isinstance(index, slice) else original(storage, index)
        )

    _install_dlpack(machine)
    # Between processes, shared host memory stands in for CUDA's IPC handles.
    for tensor_class in (torch.Tensor, torch.nn.Parameter):
        ForkingPickler.register(tensor_class, _reduce_tensor)
    ForkingPickler.register(torch.UntypedStorage, _reduce_storage)


def _install_dlpack(machine: VirtualMachine) -> None:
    exported: weakref.WeakValueDictionary[int, torch.UntypedStorage] = weakref.WeakValueDictionary()
    """By address, since a capsule can hold nothing else of ours."""

    @around("to_dlpack", torch.utils.dlpack)
    def to_dlpack(original: Function, tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        exported[tensor.data_ptr()] = tensor.untyped_storage()
        return original(tensor, *args, **kwargs)

    @around("from_dlpack", torch.utils.dlpack, torch)
    def from_dlpack(original: Function, ext_tensor: Any, **options: Any) -> Any:
        is_tensor = isinstance(ext_tensor, torch.Tensor)
        if is_tensor and _DLPACK_NEEDS_CURRENT and ext_tensor.get_device() not in (-1, machine.current):
            raise BufferError(
                "Can't export tensors on a different CUDA device index. "
                f"Expected: {ext_tensor.get_device()}. Current device: {machine.current}."
            )
        device = options.pop("device", None)
        with untraced():
            tensor = original(ext_tensor, **options)
            _like(tensor, ext_tensor if is_tensor else exported.get(tensor.data_ptr()))
        return tensor if device is None else tensor.to(device)


def _device(storage: torch.UntypedStorage) -> Any:
    origin = None if _host_view.is_active else origin_of(storage)
    if origin is None or not is_gpu(origin.device):
        return _real_device(storage)
    with untraced():
        return NativeDevice(origin.device)


def _like(alias: Any, source: Any) -> Any:
    if origin := origin_of(source):
        set_origin(alias, origin)
    return alias


@contextlib.contextmanager
def as_host_memory() -> Iterator[None]:
    """In this thread, storages report the device that they are really on."""
    was_active, _host_view.is_active = _host_view.is_active, True
    try:
        yield
    finally:
        _host_view.is_active = was_active


def _reduce_tensor(tensor: torch.Tensor) -> Any:
    with as_host_memory():
        return reductions.reduce_tensor(tensor)


def _reduce_storage(storage: torch.UntypedStorage) -> Any:
    origin = origin_of(storage)
    with as_host_memory():
        reduced = reductions.reduce_storage(storage)
    if origin is None or not is_gpu(origin.device):
        return reduced
    return _rebuild_storage, (*reduced, origin.device, origin.id, origin.strength)


def _rebuild_storage(
    rebuild: Function, args: tuple[Any, ...], device: str, placement: str, strength: int
) -> Any:
    with untraced():
        # In torch 2.6 the object that `rebuild` gives is not the one that its tensors will report.
        storage = torch.empty(0, dtype=torch.uint8, device="cpu").set_(rebuild(*args)).untyped_storage()
    # The sender's placement is in its own part of the trace, under the same id.
    set_origin(storage, Origin(device, id=placement, strength=strength))
    return storage

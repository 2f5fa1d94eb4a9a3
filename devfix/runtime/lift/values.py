"""Finds where a call's inputs are, and takes its results to the GPU."""

import contextlib
import weakref
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence
from torch.utils.data import Dataset

from devfix.common.device_names import is_gpu
from devfix.runtime.core import private, worker
from devfix.runtime.core.conflict import Origin
from devfix.runtime.core.tags import device_of, origin_of, set_origin
from devfix.runtime.lift.roles import Roles
from devfix.runtime.lift.stored_devices import StoredDevices
from devfix.runtime.record.scope import module_devices, plain_attributes
from devfix.runtime.session import Session
from devfix.trace.records import Placement, SavedKeys

_DEPTH = 3
_MOST_ITEMS = 64
_SCALARS = frozenset({int, float, bool, str, type(None), torch.Size, torch.dtype, slice})


def mapped(value: Any, change: Callable[[Any], Any], depth: int = _DEPTH) -> Any:
    """Applies `change` inside plain containers. One in which nothing changes is given back as it is."""
    kind = type(value)
    if kind in _SCALARS or kind is PackedSequence:
        return value
    is_record = issubclass(kind, tuple) and hasattr(kind, "_make")
    if not (kind in (list, tuple, dict, OrderedDict) or is_record):
        return change(value)
    is_mapping = issubclass(kind, dict)
    old = list(value.values()) if is_mapping else value
    if not depth or (len(old) > _MOST_ITEMS and type(old[0]) in _SCALARS):
        return value
    new = [mapped(item, change, depth - 1) for item in old]
    if all(one is other for one, other in zip(old, new, strict=True)):
        return value
    return kind(zip(value, new, strict=True)) if is_mapping else kind._make(new) if is_record else kind(new)


def tensors_of(value: Any) -> list[torch.Tensor]:
    found = []

    def note(item: Any) -> Any:
        if issubclass(type(item), torch.Tensor):
            found.append(item)
        return item

    mapped(value, note)
    return found


class Values:
    def __init__(self, session: Session, roles: Roles, gpu: str) -> None:
        self.has_lifted = False
        self.stored = StoredDevices(session)
        self._session, self._roles, self._gpu = session, roles, gpu
        self._origin: Origin | None = None
        self._seen: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        """By id. A module is lifted once, and is then the caller's to move."""

    def devices_in(self, values: Iterable[Any], depth: int = _DEPTH) -> set[str]:
        """Call it untraced."""
        devices: set[str] = set()
        for value in values:
            kind = type(value)
            if kind in _SCALARS:
                continue
            if issubclass(kind, torch.Tensor):
                devices.add(device_of(value))
            elif issubclass(kind, nn.Module):
                # A part that a placed module has on the CPU is not the caller's choice.
                own = module_devices(value)
                devices.update([*filter(is_gpu, own)] or own)
            elif kind is PackedSequence:
                devices.add(device_of(value.data))
            elif not depth:
                continue
            elif issubclass(kind, list | tuple):
                devices |= self.devices_in(value[:_MOST_ITEMS], depth - 1)
            elif issubclass(kind, dict):
                devices |= self.devices_in(list(dict.values(value))[:_MOST_ITEMS], depth - 1)
            elif not issubclass(kind, type | Dataset) and self._roles.of_class(kind):
                devices |= self.devices_in(plain_attributes(value).values(), min(depth - 1, 1))
        return devices

    def deciding(self, value: Any) -> Placement | None:
        """The step that gave the value its device."""
        origin = origin_of(value)
        while origin is not None and origin.kind in ("attribute", "discarded"):
            origin = origin.parent
        return self._session.recorder.placement_of(origin) if origin else None

    def is_on_host_by_choice(self, tensor: torch.Tensor) -> bool:
        """A legacy type is written for its dtype."""
        step = self.deciding(tensor)
        return step is not None and step.chosen != "default" and step.op != "type"

    def to_host(self, value: Any) -> Any:
        def lowered(item: Any) -> Any:
            is_lifted = type(item) is torch.Tensor and device_of(item) == self._gpu
            return self._moved(item, "cpu") if is_lifted else item

        return mapped(value, lowered)

    def to_gpu(self, value: Any, *, with_objects: bool = True) -> Any:
        def lift(item: Any) -> Any:
            kind = type(item)
            if kind is torch.Tensor:
                return self._tensor(item)
            if issubclass(kind, nn.Module):
                return self._module(item)
            is_object = with_objects and not issubclass(kind, type | Dataset | torch.Tensor)
            return self._object(item) if is_object and self._roles.of_class(kind) == "library" else item

        return mapped(value, lift)

    def leave(self, value: Any) -> None:
        """Notes that the caller has placed these modules itself."""
        if issubclass(type(value), nn.Module):
            self._seen.update((id(each), each) for each in private.submodules(value))

    def _tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        with private.untraced():
            if device_of(tensor) != "cpu" or tensor.is_quantized or self.is_on_host_by_choice(tensor):
                return tensor
            moved = self._moved(tensor, self._gpu)
            self._origin = self._origin or self._session.placed("transfer", "to", self._gpu, "explicit")
            set_origin(moved, self._origin)
        self.has_lifted = True
        return moved

    def _moved(self, tensor: torch.Tensor, device: str) -> torch.Tensor:
        """A leaf stays a leaf, so that the test can ask for its gradient."""
        with private.untraced():
            if tensor.is_leaf and tensor.requires_grad:
                return self._session.devices.move(tensor.detach(), device).requires_grad_()
            return self._session.devices.move(tensor, device)

    def _module(self, module: nn.Module) -> nn.Module:
        if id(module) in self._seen:
            return module
        self.leave(module)
        with private.untraced():
            tensors = list(private.module_tensors(module))
            is_placed = any(
                device not in ("cpu", self._gpu) or each.is_quantized
                for each, device in zip(tensors, map(device_of, tensors), strict=True)
            )
        self._note_keys(module)
        if not is_placed:
            self.has_lifted = True
            # What cannot be moved is no module for a GPU.
            with contextlib.suppress(Exception):
                self.stored.lift(module, self._gpu)
        return module

    def _object(self, item: Any) -> Any:
        """A GPU user calls its `to`, or else moves the modules that it holds."""
        if id(item) in self._seen:
            return item
        with contextlib.suppress(TypeError):
            self._seen[id(item)] = item
        if callable(getattr(type(item), "to", None)):
            with contextlib.suppress(Exception):
                moved = item.to(torch.device(self._gpu))
                return moved if type(moved) is type(item) else item
        for part in plain_attributes(item).values():
            if issubclass(type(part), nn.Module):
                self._module(part)
        return item

    def _note_keys(self, module: nn.Module) -> None:
        recorder = self._session.recorder
        if recorder.results:
            keys = sorted(
                f"{type(each).__name__}.{name}"
                for each in private.submodules(module)
                for link, name, _ in private.registered(each)
                if link != "child" and private.is_saved(each, name)
            )
            recorder.emit(SavedKeys(worker.name, type(module).__name__, zlib.crc32(" ".join(keys).encode())))

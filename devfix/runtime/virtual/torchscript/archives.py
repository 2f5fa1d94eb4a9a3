"""The files of `torch.jit.save` name each tensor's device, as those written on real GPUs do.

Native code writes and reads them as if all were on the CPU. It does not tell which record is which tensor,
so they are paired by their bytes, and equal ones by their order.
"""

import ctypes
import io
import pickletools
import struct
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch

from devfix.common.device_names import is_gpu
from devfix.runtime.core import private
from devfix.runtime.core.hardware import Hardware
from devfix.runtime.core.patches import Function, around
from devfix.runtime.core.private import scripts
from devfix.runtime.core.tags import device_of, set_origin, untracked

_COMPARED_BYTES = 4096
_PICKLES = ("data", "constants")


class _Stored(NamedTuple):
    """A storage, as a pickle refers to it."""

    record: str
    device: str
    span: slice
    """Where the pickle gives the device."""


def install(devices: Hardware) -> None:
    for owner in (scripts.ScriptModule, scripts.ScriptFunction):
        around("save_to_buffer", owner)(_save_to_buffer)
        around("save", owner)(_save)

    def load(original: Function, unit: Any, source: str | bytes, location: Any, *args: Any) -> Any:
        chosen = None if location is None else devices.name(location)
        if chosen is not None and not is_gpu(chosen):
            return original(unit, source, location, *args)
        module = original(unit, source, torch.device("cpu"), *args)
        placed = [(each, chosen) for each in tensors_of(module)] if chosen else _as_saved(module, source)
        for holder, device in placed:
            set_origin(holder, untracked(devices.name(device)))
        return module

    scripts.wrap(load_file=load, load_bytes=load)


def tensors_of(owner: Any) -> list[torch.Tensor]:
    """All that a native module or a function holds."""
    return [tensor for part in _PICKLES for tensor in _tensors_in_pickle(owner, part)]


def _tensors_in_pickle(owner: Any, part: str) -> list[torch.Tensor]:
    if part == "constants":
        return [tensor for graph in scripts.graphs_of(owner) for tensor in scripts.held_tensors(graph)]
    values = [] if isinstance(owner, scripts.ScriptFunction) else scripts.attributes_of(owner)
    return [each for each in values if isinstance(each, torch.Tensor)]


def uses_gpu(owner: Any) -> bool:
    return any(is_gpu(device_of(tensor)) for tensor in tensors_of(owner))


def _save(original: Function, owner: Any, filename: str, *args: Any, **kwargs: Any) -> None:
    if not uses_gpu(owner):
        original(owner, filename, *args, **kwargs)
        return
    contents = owner.save_to_buffer(*args, **kwargs)
    with open(filename, "wb") as file:
        file.write(contents)


def _save_to_buffer(original: Function, owner: Any, *args: Any, **kwargs: Any) -> bytes:
    contents: bytes = original(owner, *args, **kwargs)
    if not uses_gpu(owner):
        return contents
    archive, file = scripts.ArchiveReader(io.BytesIO(contents)), io.BytesIO()
    writer = scripts.ArchiveWriter(file)
    for name in archive.get_all_records():
        record, part = archive.get_record(name), name.removesuffix(".pkl")
        if part in _PICKLES:
            record = bytearray(_spelled_out(record))
            pairs = _paired(archive, _stored_in(bytes(record), part), _tensors_in_pickle(owner, part))
            for stored, storage in reversed(list(pairs)):
                record[stored.span] = _pickled(device_of(storage))
        if name != ".data/serialization_id":
            writer.write_record(name, bytes(record), len(record))
    writer.write_end_of_file()
    return file.getvalue()


def _as_saved(module: Any, source: str | bytes) -> Iterator[tuple[Any, str]]:
    """Each storage of a loaded module, with the device that its file gives."""
    try:
        archive = scripts.ArchiveReader(source if isinstance(source, str) else io.BytesIO(source))
    except RuntimeError:  # A flatbuffer.
        return
    for part in _PICKLES:
        stored = _stored_in(_spelled_out(archive.get_record(f"{part}.pkl")), part)
        if any(is_gpu(each.device) for each in stored):
            for each, storage in _paired(archive, stored, _tensors_in_pickle(module, part)):
                if is_gpu(each.device):
                    yield storage, each.device


def _paired(archive: Any, stored: list[_Stored], tensors: Iterable[Any]) -> Iterator[tuple[_Stored, Any]]:
    with private.untraced():
        storages = {id(each): each for each in map(private.storage_of, tensors) if each is not None}
    alike: dict[tuple[int, bytes], list[Any]] = {}
    for storage in storages.values():
        if storage.data_ptr():
            start = ctypes.string_at(storage.data_ptr(), min(storage.nbytes(), _COMPARED_BYTES))
            alike.setdefault((storage.nbytes(), start), []).append(storage)
        elif not storage.nbytes():
            alike.setdefault((0, b""), []).append(storage)
    found: dict[str, Any] = {}
    for each in stored:
        if each.record not in found:
            record = archive.get_record(each.record)
            candidates = alike.get((len(record), record[:_COMPARED_BYTES]), [])
            found[each.record] = candidates.pop(0) if candidates else None
        if found[each.record] is not None:
            yield each, found[each.record]


def _operations(pickle: bytes) -> Iterator[tuple[str, Any, slice]]:
    found = list(pickletools.genops(pickle))
    ends = [start for _, _, start in found[1:]] + [len(pickle)]
    for (operation, argument, start), end in zip(found, ends, strict=True):
        yield operation.name, argument, slice(start, end)


def _spelled_out(pickle: bytes) -> bytes:
    """The same pickle with no reference to an earlier string, so that each can be changed alone."""
    strings: dict[int, bytes] = {}
    parts, latest = [], None
    for name, argument, span in _operations(pickle):
        part = pickle[span]
        if name.endswith("BINPUT") and latest:
            strings[argument] = latest
        parts.append(strings.get(argument, part) if name.endswith("BINGET") else part)
        latest = part if name == "BINUNICODE" else None
    return b"".join(parts)


def _stored_in(pickle: bytes, folder: str) -> list[_Stored]:
    """A storage's id is ("storage", type, key, device, size), so its last two strings tell all."""
    stored, strings = [], []
    for name, argument, span in _operations(pickle):
        if name == "BINUNICODE":
            strings.append((argument, span))
        elif name == "BINPERSID":
            stored.append(_Stored(f"{folder}/{strings[-2][0]}", *strings[-1]))
    return stored


def _pickled(text: str) -> bytes:
    return b"X" + struct.pack("<I", len(text)) + text.encode()

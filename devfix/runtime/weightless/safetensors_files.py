"""Has safetensors map its files, so `checkpoints` sees each tensor, and write valueless tensors as holes."""

import json
from types import ModuleType
from typing import Any, Self

import torch

from devfix.runtime.core import private
from devfix.runtime.core.patches import Function, around
from devfix.runtime.weightless.pages import is_valueless

_LENGTH_BYTES = 8
"""A file starts with the length of its JSON header."""


def always_map(safetensors: ModuleType) -> None:
    @around("safe_open", safetensors)
    def safe_open(original: Function, filename: Any, framework: str, device: Any = "cpu", **_: Any) -> Any:
        """For a GPU, and with any other `backend`, it would read each tensor into a buffer."""
        file = original(filename, framework, "cpu")
        return file if device in (None, "cpu") else _ByWayOfHost(file, device)


class _ByWayOfHost:
    """Stands for an open file, or for a slice of one."""

    def __init__(self, source: Any, device: Any) -> None:
        self._source, self._device = source, device

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> Any:
        return self._source.__exit__(*exception)

    def __getitem__(self, index: Any) -> Any:
        return self._source[index].to(self._device)

    def get_slice(self, name: str) -> "_ByWayOfHost":
        return _ByWayOfHost(self._source.get_slice(name), self._device)

    def get_tensor(self, name: str) -> Any:
        return self._source.get_tensor(name).to(self._device)

    def get_tensors(self) -> dict[str, Any]:
        return {name: tensor.to(self._device) for name, tensor in self._source.get_tensors().items()}


def save_sparsely(safetensors_torch: ModuleType) -> None:
    @around("save_file", safetensors_torch)
    def save_file(original: Function, tensors: Any, filename: Any, metadata: Any = None) -> None:
        with private.untraced():
            holes = {name: each for name, each in tensors.items() if _is_hole(each)}
            empties = {name: torch.empty(0, dtype=each.dtype, device="cpu") for name, each in holes.items()}
        if holes:
            _write_with_holes(filename, safetensors_torch.save({**tensors, **empties}, metadata), holes)
        else:
            original(tensors, filename, metadata)


def _is_hole(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and is_valueless(private.storage_of(value))


def _write_with_holes(filename: Any, saved: bytes, holes: dict[str, torch.Tensor]) -> None:
    """`saved` has an empty tensor for each of `holes`, which get their size back at the end of the file."""
    data_start = _LENGTH_BYTES + int.from_bytes(saved[:_LENGTH_BYTES], "little")
    header, end = json.loads(saved[_LENGTH_BYTES:data_start]), len(saved) - data_start
    for name, tensor in holes.items():
        header[name].update(shape=list(tensor.shape), data_offsets=[end, end + tensor.nbytes])
        end += tensor.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % _LENGTH_BYTES)
    with open(filename, "wb") as file:
        file.write(len(text).to_bytes(_LENGTH_BYTES, "little") + text + saved[data_start:])
        file.truncate(_LENGTH_BYTES + len(text) + end)

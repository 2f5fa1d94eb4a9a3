"""Keeps a GPU tensor and its NumPy array equal, as they would be on the CPU, where they share memory.

Healing can only give NumPy a copy. Without this, a write to either would be lost in the healed run, and a fix
that loses it too would seem to compute the same.
"""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Kwargs, tensors_in
from devfix.runtime.core.faults import contained
from devfix.runtime.core.mode import Interceptor
from devfix.trace.records import Record, SharedWrite, Span

_MOST_VIEWS = 32
"""Of one tensor. Each costs a copy at every call that uses the tensor."""
_MOST_ELEMENTS = 2**22


@dataclass(eq=False)
class _Pair:
    tensor: torch.Tensor
    host: torch.Tensor
    """Holds the array's memory."""
    agreed: bytes
    span: Span | None


class SharedArrays:
    def __init__(self, mode: Interceptor, emit: Callable[[Record], None]) -> None:
        self._mode, self._emit = mode, emit
        self._pairs: dict[int, list[_Pair]] = {}
        """By the id of the tensor's storage."""

    def link(self, tensor: torch.Tensor, host: torch.Tensor, array: Any, span: Span | None) -> None:
        """Call it untraced. The link lasts as long as the array."""
        key = id(private.storage_of(tensor))
        is_writable = type(tensor) is torch.Tensor and 0 not in tensor.stride()
        if is_writable and tensor.numel() <= _MOST_ELEMENTS and len(self._pairs.get(key, ())) < _MOST_VIEWS:
            pair = _Pair(tensor.data, host.data, _bytes_of(host), span)
            self._pairs.setdefault(key, []).append(pair)
            self._mode.watcher = self._around_call
            weakref.finalize(array, contained(self._unlink, self._emit), key, pair)

    def _unlink(self, key: int, pair: _Pair) -> None:
        self._to_tensor(pair)
        self._pairs[key].remove(pair)
        if not self._pairs[key]:
            del self._pairs[key]
        if not self._pairs:
            self._mode.watcher = None

    def _around_call(self, call: Callable[[], Any], args: Args, kwargs: Kwargs) -> Any:
        with private.untraced():
            keys = {id(private.storage_of(each)) for _, each in tensors_in((args, tuple(kwargs.values())))}
        pairs = [pair for key in keys for pair in self._pairs.get(key, ())]
        for pair in pairs:
            self._to_tensor(pair)
        result = call()
        with private.untraced(), torch.inference_mode():
            for pair in pairs:
                pair.agreed = _bytes_of(pair.host.copy_(pair.tensor))
        return result

    def _to_tensor(self, pair: _Pair) -> None:
        with private.untraced(), torch.inference_mode():
            if (now := _bytes_of(pair.host)) != pair.agreed:
                pair.agreed = now
                pair.tensor.copy_(pair.host)
                if pair.span:
                    self._emit(SharedWrite(pair.span, "array"))


def _bytes_of(host: torch.Tensor) -> bytes:
    return host.detach().numpy().tobytes()

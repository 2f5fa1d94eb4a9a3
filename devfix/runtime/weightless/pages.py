"""Memory that costs nothing until it is touched, and the count of the large tensors that are real."""

import mmap
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from devfix.runtime.core.tags import label

LARGE = 256 * 2**10
"""In bytes, as are the others. Nothing smaller is valueless, and a weight of this size always is."""
HUGE = 64 * 2**20
"""Any larger tensor is valueless."""
_ROOM = 320 * 2**20
"""For all the large tensors that are real. Once it is full, no more are until half of it is free."""

# Without it, the system refuses a mapping that is larger than its memory, and a fork of a process with many.
UNRESERVED = mmap.MAP_PRIVATE | getattr(mmap, "MAP_NORESERVE", 0x4000)


class Layout(NamedTuple):
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    dtype: torch.dtype
    nbytes: int

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "Layout":
        shape, stride = tuple(tensor.shape), tensor.stride()
        return cls(shape, stride, tensor.dtype, _extent(shape, stride) * tensor.element_size())


def _extent(shape: Sequence[int], stride: Sequence[int]) -> int:
    return 0 if 0 in shape else 1 + sum((size - 1) * step for size, step in zip(shape, stride, strict=True))


def untouched(nbytes: int) -> torch.UntypedStorage:
    """It reads as zeros, which memory from `malloc` need not."""
    return storage_over(mmap.mmap(-1, nbytes, flags=UNRESERVED))


def storage_over(mapping: mmap.mmap) -> torch.UntypedStorage:
    return torch.frombuffer(mapping, dtype=torch.uint8).untyped_storage()


def is_valueless(storage: object) -> bool:
    return getattr(storage, "_devfix_weight", None) is True


class Pages:
    """Call its methods untraced."""

    def __init__(self, on_first_valueless: Callable[[], None]) -> None:
        self.real_bytes = 0
        self.has_valueless = False
        self._is_full = False
        self._on_first_valueless = on_first_valueless

    @property
    def limit(self) -> int:
        """The size of the largest tensor that may be real now."""
        self._is_full = self.real_bytes > (_ROOM // 2 if self._is_full else _ROOM)
        return LARGE - 1 if self._is_full else HUGE

    def give_up(self, storage: torch.UntypedStorage) -> torch.UntypedStorage:
        """From now on, what it holds is neither read nor written."""
        label(storage, "_devfix_weight", True)
        if not self.has_valueless:
            self.has_valueless = True
            self._on_first_valueless()
        return storage

    def valueless_storage(self, nbytes: int) -> torch.UntypedStorage:
        return self.give_up(untouched(nbytes))

    def valueless(self, layout: Layout) -> torch.Tensor:
        tensor = torch.empty(0, dtype=layout.dtype, device="cpu")
        return tensor.set_(self.valueless_storage(layout.nbytes), 0, layout.shape, layout.stride)

    def count(self, storage: torch.UntypedStorage) -> None:
        """Takes room for real memory, until it is freed or given up."""
        if not hasattr(storage, "_devfix_weight"):
            label(storage, "_devfix_weight", _Share(self, storage.nbytes()))


class _Share:
    def __init__(self, pages: Pages, nbytes: int) -> None:
        self._pages, self._nbytes = pages, nbytes
        pages.real_bytes += nbytes

    def __del__(self) -> None:
        self._pages.real_bytes -= self._nbytes

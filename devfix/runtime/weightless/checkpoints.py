"""Leaves the large tensors of a large checkpoint unread, and writes valueless ones as holes in the file."""

import mmap
from typing import Any

import torch

from devfix.runtime.core import private
from devfix.runtime.core.import_hooks import after_import
from devfix.runtime.core.patches import Function, around
from devfix.runtime.core.tags import label
from devfix.runtime.weightless.pages import HUGE, LARGE, UNRESERVED, Pages, is_valueless, storage_over
from devfix.runtime.weightless.safetensors_files import always_map


def install(pages: Pages) -> None:
    _skip_mapped_tensors(pages)

    def read(file_size: int, nbytes: int) -> torch.UntypedStorage | None:
        with private.untraced():
            return pages.valueless_storage(nbytes) if file_size > HUGE and nbytes >= LARGE else None

    private.divert_checkpoint_records(read, is_valueless)
    after_import("safetensors", always_map)


def _skip_mapped_tensors(pages: Pages) -> None:
    """safetensors, and `torch.load` with `mmap`, map the whole file and take a slice for each tensor."""

    @around("from_file", torch.UntypedStorage)
    def from_file(original: Function, filename: str, shared: bool = False, nbytes: int = 0) -> Any:
        if shared or nbytes <= HUGE:
            return original(filename, shared, nbytes)
        with open(filename, "rb") as file, private.untraced():
            storage = storage_over(mmap.mmap(file.fileno(), nbytes, flags=UNRESERVED))
        label(storage, "_devfix_checkpoint", True)
        return storage

    @around("__getitem__", torch.UntypedStorage)
    def get_item(original: Function, storage: torch.UntypedStorage, index: Any) -> Any:
        part = original(storage, index)
        is_in_checkpoint = isinstance(index, slice) and hasattr(storage, "_devfix_checkpoint")
        if is_in_checkpoint and part.nbytes() >= LARGE:
            with private.untraced():
                return pages.valueless_storage(part.nbytes())
        return part

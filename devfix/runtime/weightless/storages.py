"""The methods of a storage that allocate without a kernel."""

from typing import Any

import torch

from devfix.runtime.core import private
from devfix.runtime.core.patches import Function, around, replace
from devfix.runtime.core.tags import label, origin_of, set_origin
from devfix.runtime.weightless.pages import LARGE, is_valueless, untouched


def install() -> None:
    construct: Function = torch.UntypedStorage.__new__

    def new(cls: type, *args: Any, **kwargs: Any) -> Any:
        """Moving or cloning a storage makes an empty one and copies into it, which may then be skipped."""
        if not (len(args) == 1 and type(args[0]) is int and args[0] >= LARGE):
            return construct(cls, *args, **kwargs)
        empty = construct(cls, 0, **kwargs)
        if empty.device.type == "meta":
            return construct(cls, *args, **kwargs)
        with private.untraced():
            storage = untouched(args[0])
        if origin := origin_of(empty):
            set_origin(storage, origin)
        return storage

    replace(torch.UntypedStorage, __new__=staticmethod(new))

    @around("resize_", torch.UntypedStorage)
    def resize(original: Function, storage: torch.UntypedStorage, nbytes: int) -> Any:
        """FSDP frees a weight's memory and takes it back. A mapping cannot shrink, but can say so."""
        if not is_valueless(storage) or nbytes > private.NativeStorage.nbytes(storage):
            return original(storage, nbytes)
        label(storage, "nbytes", lambda: nbytes)
        return storage

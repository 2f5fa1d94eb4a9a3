"""Origins for tensors that come out of a file."""

import sys
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

import torch

from devfix.runtime.boot.imports import after_import
from devfix.runtime.conflict import Origin
from devfix.runtime.tags import device_of, set_origin
from devfix.runtime.unseen.patching import Function, around
from devfix.trace.records import Chosen

if TYPE_CHECKING:
    from devfix.runtime.record import Recorder


def install(recorder: "Recorder") -> None:
    @around("_get_restore_location", torch.serialization)
    def get_restore_location(original: Function, map_location: Any) -> Function:
        restore = original(map_location)
        chosen: Chosen = "default" if map_location is None else "explicit"
        # pickle calls torch.load for each storage, but takes no `map_location`, so it needs another fix.
        op = "unpickle" if _is_unpickling() else "load"
        origins: dict[str, Origin] = {}

        def restore_and_tag(storage: torch.UntypedStorage, location: str) -> Any:
            restored = restore(storage, location)
            untyped = getattr(restored, "_untyped_storage", restored)
            device = device_of(untyped)
            if device not in origins:
                origins[device] = recorder.placed("load", op, device, chosen)
            set_origin(untyped, origins[device])
            return restored

        return restore_and_tag

    def watch_safetensors(module: ModuleType) -> None:
        @around("load_file", module)
        def load_file(original: Function, *args: Any, **kwargs: Any) -> Any:
            tensors = original(*args, **kwargs)
            chosen: Chosen = "explicit" if len(args) > 1 or "device" in kwargs else "default"
            for tensor in tensors.values():
                set_origin(tensor, recorder.placed("load", "load_file", device_of(tensor), chosen))
            return tensors

    after_import("safetensors.torch", watch_safetensors)


def _is_unpickling() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code is torch.storage._load_from_bytes.__code__:
            return True
        frame = frame.f_back
    return False

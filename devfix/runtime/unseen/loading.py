"""Origins for tensors that come out of a file."""

import sys
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any, Self

import torch

from devfix.runtime.boot.imports import after_import
from devfix.runtime.conflict import Origin
from devfix.runtime.tags import device_of, set_origin
from devfix.runtime.unseen.patching import Function, around
from devfix.trace.records import Chosen

if TYPE_CHECKING:
    from devfix.runtime.session import Session


def install(session: "Session") -> None:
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
                origins[device] = session.placed("load", op, device, chosen)
            set_origin(untyped, origins[device])
            return restored

        return restore_and_tag

    # Not `safetensors.torch`: it may be the very import that is starting torch, and so be half made.
    def watch_safetensors(module: ModuleType) -> None:
        @around("safe_open", module)
        def safe_open(original: Function, *args: Any, **kwargs: Any) -> Any:
            return _SafetensorsFile(original(*args, **kwargs), session)

    after_import("safetensors", watch_safetensors)


class _SafetensorsFile:
    def __init__(self, file: Any, session: "Session") -> None:
        self._file = file
        self._session = session

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def __enter__(self) -> Self:
        self._file.__enter__()
        return self

    def __exit__(self, *exception: object) -> Any:
        return self._file.__exit__(*exception)

    def get_tensor(self, name: str) -> Any:
        return self._tagged(self._file.get_tensor(name))

    def get_tensors(self) -> dict[str, Any]:
        return {name: self._tagged(tensor) for name, tensor in self._file.get_tensors().items()}

    def _tagged(self, tensor: Any) -> Any:
        if isinstance(tensor, torch.Tensor):
            # These files hold no devices: a tensor is on the CPU unless the program asked for another.
            device = device_of(tensor)
            chosen: Chosen = "default" if device == "cpu" else "explicit"
            set_origin(tensor, self._session.placed("load", "safe_open", device, chosen))
        return tensor


def _is_unpickling() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code is torch.storage._load_from_bytes.__code__:
            return True
        frame = frame.f_back
    return False

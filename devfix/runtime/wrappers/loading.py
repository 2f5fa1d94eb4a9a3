"""Origins for tensors that come out of a file."""

import sys
from types import FrameType, ModuleType
from typing import Any, Self

import torch

from devfix.runtime.core import private
from devfix.runtime.core.conflict import Origin
from devfix.runtime.core.import_hooks import after_import
from devfix.runtime.core.patches import Function, around
from devfix.runtime.core.tags import device_of, set_origin
from devfix.runtime.session import Session
from devfix.trace.records import Chosen


def install(session: Session) -> None:
    @private.around_restore_location
    def get_restore_location(original: Function, map_location: Any) -> Function:
        restore = original(map_location)
        chosen: Chosen = "default" if map_location is None else "explicit"
        # pickle calls torch.load for each storage, but takes no `map_location`, so it needs another fix.
        op = "unpickle" if _is_unpickling() else "load"
        origins: dict[str, Origin] = {}

        def restore_and_tag(storage: torch.UntypedStorage, location: str) -> Any:
            restored = restore(storage, location)
            untyped = private.untyped(restored)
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
    def __init__(self, file: Any, session: Session) -> None:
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
        if private.is_unpickling_storage(frame):
            return True
        frame = frame.f_back
    return False

"""`torch.export` sees the CPU tensors as they are: a fake CUDA tensor aborts a process that has no CUDA."""

from types import ModuleType
from typing import Any

from devfix.runtime.core import private
from devfix.runtime.core.import_hooks import after_import
from devfix.runtime.core.mode import Interceptor
from devfix.runtime.core.patches import Function, around
from devfix.runtime.virtual.api.storages import as_host_memory


def install() -> None:
    def patch(module: ModuleType) -> None:
        around("export", module)(_without_interceptor)

    after_import("torch.export", patch)


def _without_interceptor(original: Function, *args: Any, **kwargs: Any) -> Any:
    # Disabling torch functions would also disable the modes that export traces with.
    modes = list(private.modes())
    _set_modes([mode for mode in modes if not isinstance(mode, Interceptor)])
    try:
        with as_host_memory():
            return original(*args, **kwargs)
    finally:
        _set_modes(modes)


def _set_modes(modes: list[Any]) -> None:
    while private.count_modes():
        private.pop_mode()
    for mode in modes:
        private.push_mode(mode)

"""What virtual GPUs cannot run. Each is named in a notice, and none is a finding."""

import importlib.machinery
import mmap
import os
from types import ModuleType
from typing import Any, NoReturn

from devfix.runtime.core.import_hooks import after_import
from devfix.runtime.core.patches import Function, around
from devfix.runtime.core.private import bindings
from devfix.runtime.record import Recorder
from devfix.trace.records import Notice

_REFUSED = (
    # The module, the attribute in it, and what to call it.
    ("triton.runtime.jit", "JITFunction.run", "A Triton kernel"),
    ("triton.runtime.autotuner", "Autotuner.run", "A Triton kernel"),
    (*bindings.FULLY_SHARD_SETUP, "`fully_shard`"),
)
_HEADER_BYTES = 4 * 2**20
"""How far into a shared library the names of its dependencies are looked for."""


def notify(recorder: Recorder, what: str) -> str:
    message = f"{what} cannot run on virtual GPUs. Record the program on real hardware with `devfix trace`."
    recorder.emit(Notice("unsupported", message))
    return message


def install(recorder: Recorder) -> None:
    for module_name, attribute, what in _REFUSED:
        _refuse(recorder, module_name, attribute, what)
    bindings.provide(launch_jiterator=_refusal(recorder, "A jiterator kernel"))

    # Seeing a GPU, Transformers would download CUDA kernels to replace layers that run well without them.
    after_import("transformers", _decline_hub_kernels)

    def build(original: Function, name: str, sources: Any, *args: Any, **kwargs: Any) -> Any:
        if any(
            str(source).endswith(".cu") for source in ([sources] if isinstance(sources, str) else sources)
        ):
            _refusal(recorder, f"The CUDA extension {name}")()
        return original(name, sources, *args, **kwargs)

    after_import("torch.utils.cpp_extension", lambda module: bindings.around_extension_build(module, build))

    # Only a notice: many extensions have CPU kernels too, and many are imported and never called.
    @around("create_module", importlib.machinery.ExtensionFileLoader)
    def create_module(original: Function, loader: Any, spec: importlib.machinery.ModuleSpec) -> Any:
        if not spec.name.startswith("torch.") and _links_to_cuda(loader.path):
            notify(recorder, f"The GPU kernels of the extension {spec.name}")
        return original(loader, spec)


def _decline_hub_kernels(transformers: ModuleType) -> None:
    os.environ.setdefault("USE_HUB_KERNELS", "NO")


def _refuse(recorder: Recorder, module_name: str, attribute: str, what: str) -> None:
    class_name, method = attribute.split(".")

    def patch(module: ModuleType) -> None:
        if owner := getattr(module, class_name, None):
            around(method, owner)(_refusal(recorder, what))

    after_import(module_name, patch)


def _refusal(recorder: Recorder, what: str) -> Function:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"devfix: {notify(recorder, what)}")

    return refuse


def _links_to_cuda(path: str) -> bool:
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as library:
            return library.find(b"libc10_cuda.so", 0, _HEADER_BYTES) >= 0
    except (OSError, ValueError):
        return False

"""The virtual machine: how many GPUs it has, which one is current, and what a device spec names."""

import functools
import threading
from collections.abc import Callable

import torch

from devfix.runtime.private import untraced
from devfix.trace.records import Chosen

DeviceSpec = torch.device | str | int | None

MOST_GPUS = 64
"""Where a growing machine stops, so that a program which probes for the last index ends."""

_AcceleratorError: type[RuntimeError] = getattr(torch, "AcceleratorError", RuntimeError)


class _Current(threading.local):
    index = 0


class Machine:
    def __init__(self, gpus: int | None) -> None:
        """With `gpus=None` it starts with one GPU and grows to the highest index named."""
        self.count = 1 if gpus is None else gpus
        self.grows = gpus is None
        self.default_generator: Callable[[int], torch.Generator] | None = None
        """Gives the CPU generator from which a GPU's next random operator draws."""
        self._current = _Current()

    @property
    def current(self) -> int:
        """This thread's current GPU. As on CUDA, every thread starts on 0."""
        return self._current.index

    @current.setter
    def current(self, index: int) -> None:
        self.require(index)
        self._current.index = index

    def require(self, index: int = 0) -> None:
        """Raises what CUDA raises if there is no such GPU."""
        if self.count == 0:
            raise RuntimeError("No CUDA GPUs are available")
        if not 0 <= index < (MOST_GPUS if self.grows else self.count):
            raise _AcceleratorError("CUDA error: invalid device ordinal")
        self.count = max(self.count, index + 1)
        if not torch.cuda.is_initialized():
            torch.cuda.init()

    def resolve(self, spec: DeviceSpec) -> tuple[str, Chosen]:
        """The name of the device that `spec` means now, such as `cuda:1` or `cpu`, and how it was chosen."""
        name, chosen = name_of(spec)
        if name == "cuda":
            self.require(self.current)
            return f"cuda:{self.current}", chosen
        if name.startswith("cuda:"):
            self.require(int(name[5:]))
        return name, chosen

    def index_of(self, spec: DeviceSpec) -> int:
        """The GPU that an argument of a `torch.cuda` function means. None is the current one."""
        name, _ = self.resolve("cuda" if spec is None else spec)
        if not name.startswith("cuda:"):
            raise ValueError(f"Expected a cuda device, but got: {spec}")
        return int(name[5:])


@functools.lru_cache(maxsize=256)
def name_of(spec: DeviceSpec) -> tuple[str, Chosen]:
    """Spells a device spec, on any machine. The current GPU is left as `cuda`."""
    if spec is None:
        return "cpu", "default"
    if not isinstance(spec, torch.device | str | bytes):
        index = spec.__index__()
        if index < 0:
            raise RuntimeError("Device index must not be negative")
        return f"cuda:{index}", "explicit"
    with untraced():
        device = torch.device(spec)
    if device.type in ("cpu", "meta"):
        return device.type, "explicit"
    return str(device), "current" if device.index is None else "explicit"

"""The virtual machine: how many GPUs it has, which one is current, and what a device spec names."""

import threading

import torch

from devfix.trace.records import Chosen

DeviceSpec = torch.device | str | int | None

MOST_GPUS = 64
"""Where a growing machine stops, so that a program which probes for the last index ends."""

# Bound before `torch.device` is replaced by a class that accepts a bare index.
_Device = torch.device
_AcceleratorError: type[RuntimeError] = getattr(torch, "AcceleratorError", RuntimeError)


class _Current(threading.local):
    index = 0


class Machine:
    def __init__(self, gpus: int | None) -> None:
        """With `gpus=None` it starts with one GPU and grows to the highest index named."""
        self.count = 1 if gpus is None else gpus
        self.grows = gpus is None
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
        if 0 <= index < self.count:
            return
        if self.count == 0:
            raise RuntimeError("No CUDA GPUs are available")
        if not (self.grows and 0 <= index < MOST_GPUS):
            raise _AcceleratorError("CUDA error: invalid device ordinal")
        self.count = index + 1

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


def name_of(spec: DeviceSpec) -> tuple[str, Chosen]:
    """Spells a device spec, on any machine. The current GPU is left as `cuda`."""
    if spec is None:
        return "cpu", "default"
    if not isinstance(spec, _Device | str | bytes):
        index = spec.__index__()
        if index < 0:
            raise RuntimeError("Device index must not be negative")
        return f"cuda:{index}", "explicit"
    with torch._C.DisableTorchFunction():
        device = _Device(spec)
    if device.type in ("cpu", "meta"):
        return device.type, "explicit"
    return str(device), "current" if device.index is None else "explicit"

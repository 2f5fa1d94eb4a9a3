"""TorchScript runs in C++, where no function mode sees it and every tensor is on the CPU."""

from devfix.runtime.core.hardware import Hardware
from devfix.runtime.virtual.torchscript import archives, calls, freezing, tracing


def install(devices: Hardware) -> None:
    calls.install(devices)
    tracing.install()
    freezing.install(devices)
    archives.install(devices)

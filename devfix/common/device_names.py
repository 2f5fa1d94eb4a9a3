"""How devices are spelled in traces and tags: `cpu`, `meta`, `cuda:1`, or `cuda` for the current GPU."""

import re

GPU = "cuda"
"""The type of device that devfix takes for a GPU. With no index it means the current one."""
FIRST_GPU = f"{GPU}:0"

_NAME = re.compile(rf"cpu|{GPU}(:\d+)?")


def is_gpu(device: str) -> bool:
    return device.startswith(GPU)


def gpu_named(index: int) -> str:
    return f"{GPU}:{index}"


def index_in(gpu: str) -> int:
    return int(gpu.partition(":")[2])


def type_of(device: str) -> str:
    return device.partition(":")[0]


def is_device_name(text: str) -> bool:
    """Whether a string of the program's names the CPU or a GPU."""
    return _NAME.fullmatch(text) is not None

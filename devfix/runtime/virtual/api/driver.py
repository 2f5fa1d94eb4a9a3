"""Device queries and the current device.

The functions of `torch.cuda` and `torch.accelerator` are thin Python over native code. Replacing that layer
keeps their argument handling and errors, and reaches the names that were imported before devfix started.
"""

import functools
import os
import uuid
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch

from devfix.common.device_names import GPU
from devfix.runtime.core.patches import Function, nothing, replace
from devfix.runtime.core.private import bindings
from devfix.runtime.virtual.machine import VirtualMachine

CUDA_VERSION = "12.6"
"""What a CPU build of torch claims to be built for."""


@dataclass(frozen=True)
class DeviceProperties:
    """An Ampere card: it has bfloat16 and TF32, but not the features that need special kernels."""

    uuid: uuid.UUID
    pci_bus_id: int
    total_memory: int
    pci_device_id: int = 0
    pci_domain_id: int = 0
    name: str = "devfix virtual GPU"
    gcnArchName: str = "devfix virtual GPU"
    major: int = 8
    minor: int = 0
    multi_processor_count: int = 108
    max_threads_per_block: int = 1024
    max_threads_per_multi_processor: int = 2048
    regs_per_multiprocessor: int = 65536
    shared_memory_per_block: int = 49152
    shared_memory_per_block_optin: int = 166912
    shared_memory_per_multiprocessor: int = 167936
    L2_cache_size: int = 40 * 2**20
    clock_rate: int = 1_410_000
    memory_clock_rate: int = 1_593_000
    memory_bus_width: int = 5120
    warp_size: int = 32
    is_integrated: int = 0
    is_multi_gpu_board: int = 0


def install(machine: VirtualMachine) -> None:
    _install_count(machine)
    _install_current_device(machine)
    _install_properties(machine)
    if machine.grows:
        _grow_before_range_checks(machine)


def _install_count(machine: VirtualMachine) -> None:
    def count_listed() -> int | None:
        # The shell's setting is about the real cards. One made by the program says how many it means to use.
        is_own = os.environ.get("CUDA_VISIBLE_DEVICES") not in (None, machine.shell_gpus)
        return bindings.count_visible_devices() if is_own else None

    def count_within(named: int | None) -> int:
        return machine.count if named is None else named if machine.grows else min(named, machine.count)

    def ask_driver() -> int:
        if not machine.has_asked_driver:
            # The driver reads the variable once.
            named = count_listed()
            machine.has_asked_driver, machine.count_listed = True, lambda: named
        return count_within(machine.count_listed())

    remembered = functools.cache(count_listed)

    def device_count() -> int:
        return count_within(remembered() if torch.cuda.is_initialized() else count_listed())

    machine.count_listed = count_listed
    accelerator = torch.device(GPU)
    bindings.provide(
        initialize=ask_driver,
        device_count=ask_driver,
        accelerator=lambda: accelerator,
        accelerator_or_cpu=lambda check=False: accelerator,
    )
    # torch's own function asks NVML, and keeps the first answer that it gets once CUDA has started.
    replace(torch.cuda.random, device_count=device_count)
    replace(torch.cuda, device_count=device_count)
    bindings.provide(
        runtime_library=SimpleNamespace(
            cudaError=SimpleNamespace(success=0),
            cudaProfilerStart=lambda: 0,
            cudaProfilerStop=lambda: 0,
            cudaHostRegister=lambda pointer, size, flags: 0,
            cudaHostUnregister=lambda pointer: 0,
            cudaMemGetInfo=lambda index: bindings.free_and_total_memory(index),
        ),
    )


def _install_current_device(machine: VirtualMachine) -> None:
    def exchange(index: int) -> int:
        if index < 0:
            return -1
        previous = machine.current
        machine.current = index
        return previous

    def select(index: int) -> None:
        exchange(index)

    def current() -> int:
        machine.require(machine.current)
        return machine.current

    bindings.provide(
        current_device=current,
        set_device=select,
        exchange_device=exchange,
    )


def _install_properties(machine: VirtualMachine) -> None:
    dtypes = {value for value in vars(torch).values() if isinstance(value, torch.dtype)}
    replace(torch.version, cuda=torch.version.cuda or CUDA_VERSION)
    replace(torch.backends.cuda, is_built=lambda: True)
    bindings.provide(
        architectures=lambda: "sm_80",
        compiled_version=lambda: 12060,
        can_access_peer=lambda index, peer: index != peer,
        has_context=lambda index: torch.cuda.is_initialized(),
        clear_workspaces=nothing,
        capability=lambda index: {"supported_dtypes": dtypes},
    )

    def idle(device: Any = None) -> int:
        machine.index_of(device)
        return 0

    bindings.provide(
        properties=lambda index: DeviceProperties(uuid.UUID(int=index + 1), index, machine.memory)
    )
    replace(
        torch.cuda,
        **dict.fromkeys(("utilization", "memory_usage", "temperature", "power_draw", "clock_rate"), idle),
    )


def _grow_before_range_checks(machine: VirtualMachine) -> None:
    @bindings.around_device_index
    def get_device_index(original: Function, *args: Any, **kwargs: Any) -> Any:
        index = original(*args, **kwargs)
        if index >= machine.count:
            machine.require(index)
        return index

"""Memory statistics, counted from the live storages on request, so that other calls pay nothing."""

import time
from collections import Counter
from typing import Any

import torch

from devfix.common.device_names import gpu_named
from devfix.runtime.core.patches import nothing, replace
from devfix.runtime.core.private import bindings
from devfix.runtime.core.tags import live_storages, origin_of
from devfix.runtime.virtual.machine import VirtualMachine

_BLOCK = 512
"""CUDA's allocator rounds every size up to this."""
_FREE_COUNTS = 50
_PAUSE_FACTOR = 20
"""A count walks the heap. After the free ones, counting gets a twentieth of the time."""

_BYTE_STATISTICS = ("allocated_bytes", "reserved_bytes", "active_bytes", "requested_bytes")
_OTHER_STATISTICS = ("allocation", "segment", "active", "inactive_split", "inactive_split_bytes")
_COUNTERS = ("num_alloc_retries", "num_ooms", "num_sync_all_streams", "num_device_alloc", "num_device_free")


class Usage:
    def __init__(self, machine: VirtualMachine) -> None:
        self._machine = machine
        self._bytes: Counter[str] = Counter()
        self._peaks: Counter[str] = Counter()
        self._counts = 0
        self._fresh_until = 0.0

    def allocated(self, index: int) -> int:
        self._machine.require(index)
        started = time.perf_counter()
        if self._counts < _FREE_COUNTS or started >= self._fresh_until:
            self._bytes = _live_bytes()
            self._peaks |= self._bytes
            self._counts += 1
            self._fresh_until = started + (time.perf_counter() - started) * _PAUSE_FACTOR
        return self._bytes[gpu_named(index)]

    def reset_peak(self, index: int) -> None:
        self._peaks[gpu_named(index)] = self.allocated(index)

    def statistics(self, index: int) -> dict[str, Any]:
        current = self.allocated(index)
        used, unused = _statistic(current, self._peaks[gpu_named(index)]), _statistic(0, 0)
        return {
            **{name: {"all": used, "large_pool": used, "small_pool": unused} for name in _BYTE_STATISTICS},
            **{
                name: dict.fromkeys(("all", "large_pool", "small_pool"), unused) for name in _OTHER_STATISTICS
            },
            **dict.fromkeys(("oversize_allocations", "oversize_segments"), unused),
            **dict.fromkeys(_COUNTERS, 0),
            "max_split_size": -1,
        }


def install(machine: VirtualMachine) -> None:
    usage = Usage(machine)
    fractions: dict[int, float] = {}
    bindings.provide(
        memory_statistics=usage.statistics,
        reset_peak_memory=usage.reset_peak,
        reset_accumulated_memory=machine.require,
        set_memory_fraction=lambda fraction, index: fractions.update({index: fraction}),
        memory_fraction=lambda index: fractions.get(index, 1.0),
        allocator_backend=lambda: "native",
        memory_snapshot=lambda *options: {"segments": [], "device_traces": []},
        host_memory_statistics=dict,
        is_allocator_ready=torch.cuda.is_initialized,
        free_and_total_memory=lambda index: (max(machine.memory - usage.allocated(index), 0), machine.memory),
        empty_cache=nothing,
        configure_allocator=nothing,
    )
    replace(torch.cuda, device_memory_used=lambda device=None: usage.allocated(machine.index_of(device)))


def _statistic(current: int, peak: int) -> dict[str, int]:
    return {"current": current, "peak": peak, "allocated": peak, "freed": peak - current}


def _live_bytes() -> Counter[str]:
    total: Counter[str] = Counter()
    for storage in live_storages():
        if origin := origin_of(storage):
            total[origin.device] += -(-storage.nbytes() // _BLOCK) * _BLOCK
    return total

"""How many runs the machine has room for at once."""

import os

from devfix.launch.memory import free_memory

MOST_LANES = 4
_TORCH_BYTES = 2**30


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def runs_in_memory(run_bytes: int) -> int:
    """Each may take twice what one was seen to."""
    return free_memory() // (2 * run_bytes + _TORCH_BYTES)

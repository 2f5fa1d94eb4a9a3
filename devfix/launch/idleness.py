"""Tells when a run only waits, as a server does, or a client whose connection was held back."""

import contextlib
import math
import time
from collections.abc import Sequence
from pathlib import Path

from devfix.common.process_tree import descendants
from devfix.trace.records import HeldBack, Mismatch, Record

AFTER_MISMATCH_SECONDS = 15.0
"""How long a run may do nothing. With no finding yet, more is lost by stopping at a mere pause."""
_AFTER_REFUSAL_SECONDS = 30.0
_AFTER_MADE_UP_ANSWER_SECONDS = 120.0
_MARGIN_SECONDS = 3.0
_SAMPLE_SECONDS = 1.0
# A server wakes now and then, and may log that it has.
_BUSY_CPU_SHARE = 0.025
_BUSY_BYTES = 2**15


class Idleness:
    """One for all the runs of a program, so that the later ones need not wait as long as the first."""

    def __init__(self, server_pid: int) -> None:
        self._server = server_pid
        self._longest_pause = 0.0
        self._is_known_to_wait = False
        self.start_run()

    def start_run(self) -> None:
        self._sampled = self._busy = time.monotonic()
        self._patience = math.inf
        self._cpu_seconds, self._bytes, self._was_running = 0.0, 0, False

    def waits_for_ever(self, fresh: Sequence[Record]) -> bool:
        now = time.monotonic()
        self._patience = min([self._patience, *map(_patience_after, fresh)])
        is_due = now - self._sampled >= _SAMPLE_SECONDS
        if (is_due and self._has_worked(now)) or fresh:
            if not self._is_known_to_wait:
                self._longest_pause = max(self._longest_pause, now - self._busy)
            self._busy = now
        limit = self._longest_pause + _MARGIN_SECONDS
        if not self._is_known_to_wait:
            limit = max(limit, self._patience)
        waits = now - self._busy > limit
        self._is_known_to_wait |= waits
        return waits

    def _has_worked(self, now: float) -> bool:
        processes = descendants(self._server)
        cpu_seconds = sum(each.cpu_seconds for each in processes)
        moved = sum(_bytes_moved(each.pid) for each in processes)
        is_running = any(each.is_running for each in processes)
        has_worked = (
            abs(cpu_seconds - self._cpu_seconds) > _BUSY_CPU_SHARE * (now - self._sampled)
            or abs(moved - self._bytes) > _BUSY_BYTES
            or (is_running and self._was_running)
        )
        self._sampled, self._cpu_seconds, self._bytes, self._was_running = now, cpu_seconds, moved, is_running
        return has_worked


def _patience_after(record: Record) -> float:
    if isinstance(record, HeldBack):
        return _AFTER_MADE_UP_ANSWER_SECONDS if record.request else _AFTER_REFUSAL_SECONDS
    return AFTER_MISMATCH_SECONDS if isinstance(record, Mismatch) else math.inf


def _bytes_moved(pid: int) -> int:
    """Read and written. A slow download takes almost no CPU time."""
    with contextlib.suppress(OSError):
        return sum(map(int, Path(f"/proc/{pid}/io").read_text().split()[1:4:2]))
    return 0

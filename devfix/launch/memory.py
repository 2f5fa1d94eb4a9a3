"""Notices that the program is about to use up the machine's memory, while there is time to say so."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from devfix.trace.records import OpenCheckpoints, Record

_LAST_SHARE = 0.03
_LEAST_RESERVE = 256 * 2**20
_LOADED_ENOUGH = 2**30
"""A program that has kept this much of a checkpoint is loading it, and not picking a tensor out of it."""


class Memory(NamedTuple):
    """In bytes, with swap."""

    total: int
    free: int


class MemoryWatch:
    def __init__(self, system: Path = Path("/")) -> None:
        self._system = system
        self._at_start = _tightest(system)
        self._checkpoints = 0
        self.most_taken = 0

    def shortage(self, fresh: Iterable[Record] = ()) -> str:
        """Why the program will not fit, or an empty string. Only Linux tells."""
        sizes = [each.nbytes for each in fresh if isinstance(each, OpenCheckpoints)]
        self._checkpoints = max([self._checkpoints, *sizes])
        start, now = self._at_start, _tightest(self._system)
        if start is None or now is None:
            return ""
        taken, reserve = start.free - now.free, max(_LEAST_RESERVE, now.total * _LAST_SHARE)
        self.most_taken = max(self.most_taken, taken)
        if self._checkpoints > now.total and taken > _LOADED_ENOUGH:
            return f"the program is loading {_gib(self._checkpoints)} into {_gib(now.total)} of memory"
        if now.free < reserve < taken:
            return f"the program has nearly filled the {_gib(now.total)} of memory"
        return ""


def free_memory() -> int:
    """0 where the system does not tell."""
    now = _tightest(Path("/"))
    return now.free if now else 0


def _gib(nbytes: int) -> str:
    return f"{nbytes / 2**30:.1f} GiB"


def _tightest(system: Path) -> Memory | None:
    return min(_limits(system), key=lambda each: each.free, default=None)


def _limits(system: Path) -> Iterator[Memory]:
    """The machine's, and that of each control group around this process, such as a container's."""
    with contextlib.suppress(OSError, KeyError):
        kib = _table(system / "proc/meminfo")
        swap, free_swap = kib["SwapTotal"] << 10, kib["SwapFree"] << 10
        yield Memory((kib["MemTotal"] << 10) + swap, (kib["MemAvailable"] << 10) + free_swap)
        for line in (system / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers not in ("", "memory"):
                continue
            limit_file, held = (
                ("memory.limit_in_bytes", "total_rss") if controllers else ("memory.max", "anon")
            )
            for group in (Path(path[1:]), *Path(path[1:]).parents):
                folder = system / "sys/fs/cgroup" / controllers / group
                with contextlib.suppress(OSError, ValueError):  # With no limit, it reads "max".
                    limit = int((folder / limit_file).read_text())
                    yield Memory(limit + swap, limit - _table(folder / "memory.stat")[held] + free_swap)


def _table(path: Path) -> dict[str, int]:
    return {row[0].rstrip(":"): int(row[1]) for row in map(str.split, path.read_text().splitlines())}

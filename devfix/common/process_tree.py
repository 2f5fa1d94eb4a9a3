"""Lists the processes below one, and how busy each is."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple


class Process(NamedTuple):
    pid: int
    parent: int
    is_running: bool
    """It is on a CPU, or waits for one or for a disk."""
    cpu_seconds: float


def descendants(ancestor: int) -> list[Process]:
    children: dict[int, list[Process]] = {}
    for process in _from_proc() if sys.platform == "linux" else _from_ps():
        children.setdefault(process.parent, []).append(process)
    found = children.pop(ancestor, [])
    for process in found:
        found += children.pop(process.pid, [])
    return found


def _from_proc() -> Iterator[Process]:
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as status:
            fields = status.read().rpartition(b")")[2].split()
            # Its own time and that of the children that it has waited for, as user and in the kernel.
            seconds = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
            yield Process(int(name), int(fields[1]), fields[0] in (b"R", b"D"), seconds)


def _from_ps() -> Iterator[Process]:
    import subprocess

    command = ["/bin/ps", "-A", *(f"-o{column}=" for column in ("pid", "ppid", "state", "time"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as lister:
        rows = [line.split() for line in lister.communicate()[0].splitlines()]
    for pid, parent, state, time in rows:
        if int(pid) != lister.pid:
            minutes, seconds = time.split(":")[-2:]
            yield Process(int(pid), int(parent), state[0] in "RU", 60 * int(minutes) + float(seconds))

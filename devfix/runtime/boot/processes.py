"""Finds and ends every process that a run started."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Collection

from devfix.common.process_tree import descendants
from devfix.runtime.sandbox.kernel.libc import prctl

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_KILL_ROUNDS = 200


def adopt_orphans() -> None:
    """Make a descendant that outlives its parent a child of this process, so that it can still be found."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def reap() -> dict[int, int]:
    """The children that have ended, each with its exit status as a shell would give it."""
    ended = {}
    with contextlib.suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            code = os.waitstatus_to_exitcode(child[1])
            ended[child[0]] = code if code >= 0 else 128 - code
    return ended


def children_seconds() -> float:
    """The CPU time of those that have been reaped, and of theirs."""
    times = os.times()
    return times.children_user + times.children_system


def signal_group(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def kill_descendants(group: int, but: Collection[int]) -> None:
    """In rounds, since a process may fork while its parent is being killed."""
    for _ in range(_KILL_ROUNDS):
        left = [each for each in descendants(os.getpid()) if each.pid not in but]
        signal_group(group, signal.SIGKILL)
        if not left:
            return
        for process in left:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(process.pid, signal.SIGKILL)
        time.sleep(0.01)
        reap()


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        prctl(option, value)

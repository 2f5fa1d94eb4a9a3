"""Runs each job in a fork, so that it starts with this process's imports and can spoil nothing."""

import multiprocessing
import os
import signal
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any


@dataclass(frozen=True)
class Lost:
    """Stands for the result of a job that raised, died or ran out of time."""

    reason: str


def forked(
    function: Callable[[Any], Any], items: Iterable[Any], jobs: int, timeout: float
) -> Iterator[tuple[Any, Any]]:
    """Yields each item with its result, in the order in which they finish."""
    waiting = list(items)[::-1]
    running: dict[Connection, tuple[Any, int, float]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                item = waiting.pop()
                pipe, pid = _start(function, item)
                running[pipe] = item, pid, time.monotonic() + timeout
            ready = wait(running, timeout=1)
            for pipe, (item, pid, deadline) in list(running.items()):
                if pipe in ready or time.monotonic() > deadline:
                    result = _receive(pipe) if pipe in ready else Lost(f"no result in {timeout:.0f} s")
                    del running[pipe]
                    _end(pipe, pid)
                    yield item, result
    finally:
        for pipe, (_, pid, _) in running.items():
            _end(pipe, pid)


def _start(function: Callable[[Any], Any], item: Any) -> tuple[Connection, int]:
    reader, writer = multiprocessing.Pipe(duplex=False)
    if pid := os.fork():
        writer.close()
        return reader, pid
    try:
        writer.send(function(item))
    except BaseException:
        writer.send(Lost(traceback.format_exc()))
    finally:
        os._exit(0)


def _receive(pipe: Connection) -> Any:
    try:
        return pipe.recv()
    except EOFError:
        return Lost("the process died")


def _end(pipe: Connection, pid: int) -> None:
    pipe.close()
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)

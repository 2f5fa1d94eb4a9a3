"""Gives every run the same standard input."""

import contextlib
import ctypes
import fcntl
import os
import select
import stat
import struct
import sys
import termios
import threading
from collections.abc import Callable, Iterator

_CHUNK_BYTES = 65536
_POLL_SECONDS = 0.01
_WATCH_SECONDS = 0.1
_SPLICE_F_NONBLOCK = 2


class StdinReplay:
    """Takes from devfix's own stdin only while a program runs, and never waits for its end."""

    def __init__(self) -> None:
        self._taken = bytearray()
        self._ended = False

    @contextlib.contextmanager
    def for_run(self) -> Iterator[int]:
        """A descriptor that gives what earlier runs were given, then whatever else arrives."""
        try:
            mode = os.fstat(0).st_mode
        except OSError:
            mode = 0
        if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(0):
            with self._feeding(can_peek=stat.S_ISFIFO(mode) and sys.platform == "linux") as descriptor:
                yield descriptor
        elif stat.S_ISREG(mode):
            start = os.lseek(0, 0, os.SEEK_CUR)
            try:
                yield 0
            finally:
                os.lseek(0, start, os.SEEK_SET)
        else:
            with open(os.devnull) as nothing:
                yield nothing.fileno()

    @contextlib.contextmanager
    def _feeding(self, can_peek: bool) -> Iterator[int]:
        source, sink = _quiet_terminal() if os.isatty(0) else os.pipe()
        os.set_blocking(sink, False)
        over = threading.Event()
        feeder = threading.Thread(target=self._feed, args=(source, sink, over, can_peek), daemon=True)
        feeder.start()
        try:
            yield source
        finally:
            over.set()
            feeder.join()
            os.close(source)

    def _feed(self, source: int, sink: int, over: threading.Event, can_peek: bool) -> None:
        sent = 0
        with contextlib.suppress(OSError):
            while not over.is_set() and not (self._ended and sent == len(self._taken)):
                if sent < len(self._taken):
                    if select.select([], [sink], [], _POLL_SECONDS)[1]:
                        sent += os.write(sink, self._taken[sent : sent + _CHUNK_BYTES])
                elif not select.select([0], [], [], _POLL_SECONDS)[0]:
                    continue
                elif _in_background() or (can_peek and _unread(source)):
                    over.wait(_POLL_SECONDS)
                elif can_peek and (taken := self._lend(source, sink, over)) is not None:
                    sent += taken
                else:
                    chunk = os.read(0, _CHUNK_BYTES)
                    self._taken += chunk
                    self._ended = not chunk
            while os.isatty(sink) and not over.wait(_POLL_SECONDS):
                if not _unread(source):
                    os.write(sink, termios.tcgetattr(source)[6][termios.VEOF])
        os.close(sink)

    def _lend(self, source: int, sink: int, over: threading.Event) -> int | None:
        """Take only what the program reads. The rest may be for `devfix fix -i`, or for a shell loop."""
        lent = ctypes.CDLL(None).tee(0, sink, ctypes.c_size_t(_CHUNK_BYTES), _SPLICE_F_NONBLOCK)
        if lent <= 0:
            return None  # The end of the input, or a system without tee.
        pause = 1e-4
        while _unread(source) and not over.wait(pause):
            pause = min(2 * pause, _POLL_SECONDS)
        chunk = os.read(0, lent - _unread(source))
        self._taken += chunk
        return len(chunk)


def has_stand_in() -> bool:
    """A file has none: a program may seek in it, map it or ask for its size, and never read."""
    try:
        return not stat.S_ISREG(os.fstat(0).st_mode)
    except OSError:
        return True


@contextlib.contextmanager
def stand_in(on_read: Callable[[], None]) -> Iterator[int]:
    """A terminal or a pipe, for a run that cannot have devfix's stdin. It tells if it is read."""
    source, sink = _quiet_terminal() if os.isatty(0) else os.pipe()
    os.write(sink, b"\n")
    select.select([source], [], [])  # A terminal takes a moment.
    over = threading.Event()

    def watch() -> None:
        while _unread(source) and not over.wait(_WATCH_SECONDS):
            pass
        if not _unread(source):
            on_read()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield source
    finally:
        over.set()
        watcher.join()
        os.close(source)
        os.close(sink)


def _unread(descriptor: int) -> int:
    count: int = struct.unpack("i", fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)))[0]
    return count


def _in_background() -> bool:
    """Reading from the terminal would then suspend devfix."""
    try:
        return os.tcgetpgrp(0) != os.getpgrp()
    except OSError:
        return False


def _quiet_terminal() -> tuple[int, int]:
    """The user's own terminal has already echoed what is typed."""
    controller, terminal = os.openpty()
    attributes = termios.tcgetattr(terminal)
    attributes[3] &= ~termios.ECHO
    termios.tcsetattr(terminal, termios.TCSANOW, attributes)
    return terminal, controller

"""Keeps a request to stop from landing between two files."""

import contextlib
import ctypes
import signal
import threading
from collections.abc import Iterator

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
# `signal.signal` works only in the main thread, and a mask shields only the thread that sets it.
_set_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(
    ("PyOS_setsig", ctypes.pythonapi)
)
_one_thread = threading.RLock()


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Ignores them, and does not pass them on afterwards: what was written has yet to be reported."""
    with _one_thread, contextlib.ExitStack() as restore:
        for number in _STOPS:
            restore.callback(_set_handler, number, _set_handler(number, signal.SIG_IGN.value))
        yield

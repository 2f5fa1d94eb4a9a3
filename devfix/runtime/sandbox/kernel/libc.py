"""Linux's system calls that Python does not offer."""

import ctypes
import os

_PR_SET_NO_NEW_PRIVS = 38


def system_call(*arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def forgo_new_privileges() -> None:
    """Linux lets a process restrict itself only once `sudo` and its like can no longer raise it."""
    prctl(_PR_SET_NO_NEW_PRIVS, 1)

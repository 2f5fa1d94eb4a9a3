"""Tells the program's errors from our own faults, and keeps our frames out of its tracebacks."""

import dis
import functools
import os
import traceback
from collections.abc import Callable
from types import CodeType, TracebackType
from typing import Any

from devfix.trace.records import Notice

Report = Callable[[Notice], None]

RUNTIME_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
# The instructions at which an error in our frame is the program's: its own call, made for it, and `raise`.
_ON_PURPOSE = {dis.opmap[name] for name in ("CALL_FUNCTION_EX", "RAISE_VARARGS", "RERAISE")}


def is_ours(error: Exception) -> bool:
    """Whether the error may be a fault in our code. Bad arguments to a handler can look the same."""
    entries = _entries(error)
    if (
        not entries
        or not _is_our_frame(entries[-1])
        or isinstance(error, RuntimeError | Warning | MemoryError)
    ):
        return False
    return entries[-1].tb_frame.f_code.co_code[entries[-1].tb_lasti] not in _ON_PURPOSE


def run_unaided(fault: Exception, report: Report, func: Any, args: Any, kwargs: Any) -> Any:
    """Makes the call as if we were not there. If it fails in the same way, the fault was not ours."""
    try:
        result = func(*args, **kwargs)
    except Exception as error:
        if not isinstance(error, type(fault) | TypeError):
            report(_notice(fault))
        raise
    report(_notice(fault))
    return result


def contained(function: Callable[..., Any], report: Report, otherwise: Any = None) -> Callable[..., Any]:
    """Wraps bookkeeping that the program can do without: a fault in it is reported, and never raised."""

    @functools.wraps(function)
    def contained_hook(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except RecursionError:
            raise
        except Exception as fault:
            report(_notice(fault))
            return otherwise

    return contained_hook


def hide_our_frames(error: BaseException) -> None:
    """Call it just before a bare `raise`, which adds no frame of its own."""
    kept: TracebackType | None = None
    for entry in reversed(_entries(error)):
        if not _is_our_frame(entry):
            kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    error.__traceback__ = kept


def drop_own_frame(error: BaseException) -> None:
    """Hide the handler's frame from the traceback. A bare `raise` does not add it again."""
    if error.__traceback__:
        error.__traceback__ = error.__traceback__.tb_next


def _entries(error: BaseException) -> list[TracebackType]:
    entries, entry = [], error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def _is_our_frame(entry: TracebackType) -> bool:
    return is_our_code(entry.tb_frame.f_code)


def is_our_code(code: CodeType) -> bool:
    return code.co_filename.startswith(RUNTIME_FOLDER) or code.co_name == "handle_torch_function"


def _notice(fault: Exception) -> Notice:
    where = traceback.extract_tb(fault.__traceback__)[-1]
    return Notice("fault", f"{type(fault).__name__} in {where.name}: {fault}")

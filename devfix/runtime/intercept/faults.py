"""Tells the program's errors from our own faults, and keeps our frames out of its tracebacks."""

import dis
import functools
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from types import CodeType, TracebackType
from typing import Any

from torch.overrides import handle_torch_function

from devfix.trace.records import Notice

Report = Callable[[Notice], None]

_OUR_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
# We only ever pass an error on from `func(*args, **kwargs)`, or raise one on purpose.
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
    """Wraps bookkeeping that the program can do without."""

    @functools.wraps(function)
    def guarded(*args: Any) -> Any:
        try:
            return function(*args)
        except RecursionError:
            raise
        except Exception as fault:
            report(_notice(fault))
            return otherwise

    return guarded


def hide_our_frames(error: BaseException) -> None:
    """Call it just before a bare `raise`, which adds no frame of its own."""
    kept: TracebackType | None = None
    for entry in reversed(_entries(error)):
        if not _is_our_frame(entry):
            kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    error.__traceback__ = kept


def attribute_warnings_to_callers() -> None:
    """PyTorch's native warnings name the innermost Python frame, which is now one of ours."""
    module: Any = warnings
    show = module._showwarnmsg

    def show_at_caller(message: warnings.WarningMessage) -> None:
        if message.filename.startswith(_OUR_FOLDER):
            for frame, line in traceback.walk_stack(sys._getframe()):
                if not _is_our_code(frame.f_code):
                    message.filename, message.lineno = frame.f_code.co_filename, line
                    break
        show(message)

    module._showwarnmsg = show_at_caller


def _entries(error: BaseException) -> list[TracebackType]:
    entries, entry = [], error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def _is_our_frame(entry: TracebackType) -> bool:
    return _is_our_code(entry.tb_frame.f_code)


def _is_our_code(code: CodeType) -> bool:
    return code.co_filename.startswith(_OUR_FOLDER) or code is handle_torch_function.__code__


def _notice(fault: Exception) -> Notice:
    where = traceback.extract_tb(fault.__traceback__)[-1]
    return Notice("fault", f"{type(fault).__name__} in {where.name}: {fault}")

"""Where the commands write: the report to stdout, all else to stderr."""

import contextlib
import io
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from devfix.common.errors import DevfixError
from devfix.report.plain import printable

if TYPE_CHECKING:
    from rich.console import Console

_PIPE_WIDTH = 120


class _Page(io.StringIO):
    def isatty(self) -> bool:
        return sys.stdout.isatty()


def open_missing_streams() -> None:
    """After `>&-` a stream is None, and print() would send what is meant for stderr to stdout."""
    for name in "stdin", "stdout", "stderr":
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), "r" if name == "stdin" else "w"))


def emit(report: str | bytes) -> None:
    """Machine formats are UTF-8 whatever the locale."""
    try:
        sys.stdout.buffer.write(
            report.encode(errors="backslashreplace") if isinstance(report, str) else report
        )
        sys.stdout.buffer.flush()
    except OSError as error:
        _abandon(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise DevfixError(f"cannot write the report: {error.strerror}") from None


def say(message: str) -> None:
    with contextlib.suppress(OSError):
        print(printable(" ".join(f"devfix: {message}".splitlines())), file=sys.stderr)


def release_stderr() -> None:
    try:
        sys.stderr.flush()
    except OSError:
        _abandon(sys.stderr)


def terminal() -> "Console":
    from rich.console import Console

    # Unlike rich, this does not believe a size of 0.
    size = shutil.get_terminal_size((80 if sys.stdout.isatty() else _PIPE_WIDTH, 24))
    return Console(
        # rich would keep bold and reverse video under NO_COLOR.
        color_system=None if os.environ.get("NO_COLOR") else "auto",
        width=size.columns,
        height=size.lines,
        markup=False,
        emoji=False,
        highlight=False,
    )


@contextlib.contextmanager
def page() -> Iterator["Console"]:
    """A console whose text reaches stdout in one piece, at the end."""
    console = terminal()
    console.file = text = _Page()
    yield console
    emit(text.getvalue().encode(sys.stdout.encoding, "backslashreplace"))


def check_destination(path: Path, option: str, inputs: Iterable[Path] = ()) -> None:
    """Refuses, before a long run, a file that could not or should not be written after it."""
    # Most likely the option's value was forgotten, and this is the program.
    if os.path.splitext(os.path.realpath(path))[1] in (".py", ".ipynb", ".sh"):
        raise DevfixError(f"{option} names the file to write, and {path} looks like a program")
    if os.path.realpath(path) in map(os.path.realpath, inputs):
        raise DevfixError(f"{option} would overwrite {path}, which is also an input")
    if str(path).startswith("-"):
        raise DevfixError(f"{option} needs the name of a file, not {path}")
    with _writing(path):
        if path.is_fifo():
            return
        existed = os.path.lexists(path)
        path.open("ab").close()
        if not existed:
            path.unlink()


def save(path: Path, data: bytes) -> None:
    with _writing(path):
        path.write_bytes(data)


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DevfixError(f"cannot write {path}: {error.strerror}") from None


def _abandon(stream: TextIO) -> None:
    """Or Python would try to flush it again as it exits, complain, and change the exit status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

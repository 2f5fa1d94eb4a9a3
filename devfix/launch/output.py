"""Relays the program's output to stderr, and finds in it the writes that the system denied."""

import codecs
import contextlib
import os
import re
import sys
from pathlib import Path

from devfix.trace.records import Notice

_CHUNK_BYTES = 65536
_LINE_LIMIT = 4096
_MAX_NOTICES = 20
_DENIAL = re.compile(r"Permission denied|Operation not permitted", re.IGNORECASE)
_OPEN_QUOTES = "'\"`\N{LEFT SINGLE QUOTATION MARK}"
_CLOSE_QUOTES = "'\"\N{RIGHT SINGLE QUOTATION MARK}"
_PATH_FORMS = (
    re.compile(rf"(?:^|[\s:=(])[{_OPEN_QUOTES}]([^{_CLOSE_QUOTES}]+)[{_CLOSE_QUOTES}]"),
    re.compile(r"cannot (?:create|open|remove) ([^:]+): (?:Permission|Operation)"),
    re.compile(r": ([^:]+): (?:Permission|Operation)"),
)


class OutputRelay:
    """Reads one pipe, which is both stdout and stderr of every process."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self._descriptor = descriptor
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._line = ""
        self._shown_line_is_open = False
        self.last_line = ""
        self.denials: dict[str, None] = {}

    def fileno(self) -> int:
        return self._descriptor

    def relay(self, quiet: bool) -> bool:
        """Pass on one chunk. False if there was none."""
        try:
            chunk = os.read(self._descriptor, _CHUNK_BYTES)
        except BlockingIOError:
            return False
        text = self._decoder.decode(chunk)
        if text and not quiet:
            _show(text)
            self._shown_line_is_open = not text.endswith("\n")
        *lines, unfinished = (self._line + text).split("\n")
        self._line = unfinished[-_LINE_LIMIT:]
        for line in filter(str.strip, lines):
            self.last_line = line[-_LINE_LIMIT:]
            if _DENIAL.search(self.last_line) and len(self.denials) < _MAX_NOTICES:
                self.denials[self.last_line.strip()] = None
        return bool(chunk)

    def drain(self, quiet: bool) -> None:
        while self.relay(quiet):
            pass
        if self._shown_line_is_open:
            _show("\n")
        self._line, self._shown_line_is_open = "", False


def _show(text: str) -> None:
    with contextlib.suppress(OSError, UnicodeError):  # A closed stderr is no reason to lose the run.
        sys.stderr.write(text)
        sys.stderr.flush()


def denied_write(line: str, cwd: Path) -> Notice | None:
    """None where the line names no file, or one that the user could not have written anyway."""
    paths = next(filter(None, (form.findall(line) for form in _PATH_FORMS)), None)
    if not paths:
        return None
    path = cwd / paths[-1]
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    if not os.access(nearest, os.W_OK):
        return None
    return Notice(
        "denied-write",
        f"a write to {paths[-1]} was denied, to protect your files ({line[:200]}); --allow-writes permits it",
    )

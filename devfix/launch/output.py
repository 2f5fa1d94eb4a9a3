"""Relays the program's output to stderr, and keeps the lines that may tell of a denied write."""

import codecs
import contextlib
import os
import sys

from devfix.trace import denials

_CHUNK_BYTES = 65536
_LINE_LIMIT = 4096


class OutputRelay:
    """Reads one pipe, which is both stdout and stderr of every process."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self._descriptor = descriptor
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._line = ""
        self._shown_line_is_open = False
        self.last_line = ""
        self.suspects: dict[str, None] = {}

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
            if denials.is_suspect(self.last_line) and len(self.suspects) < denials.MAX_LINES:
                self.suspects[self.last_line.strip()] = None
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

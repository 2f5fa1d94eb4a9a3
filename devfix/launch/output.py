"""Relays the program's output to stderr, and keeps the lines that may tell of a denied write."""

import codecs
import contextlib
import os
import sys
import time

from devfix.trace import denials

_CHUNK_BYTES = 65536
_LINE_LIMIT = 4096
_HOLD_SECONDS = 0.3


class OutputRelay:
    """Reads one pipe, which is both stdout and stderr of every process."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self._descriptor = descriptor
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._line = ""
        self._held, self._held_since = "", 0.0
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
            chunk = b""
        text = self._decoder.decode(chunk)
        self._pass_on("" if quiet else text)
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
        if self._held or self._shown_line_is_open:
            self._pass_on("\n")
        self._line = ""

    def _pass_on(self, text: str) -> None:
        """A `print` may arrive in pieces. They wait a moment, so that no line of devfix's splits them."""
        now = time.monotonic()
        if "\n" in text or not self._held:
            self._held_since = now
        self._held += text
        continues = self._shown_line_is_open and "\n" not in text
        is_due = continues or now - self._held_since > _HOLD_SECONDS
        if end := len(self._held) if is_due else self._held.rfind("\n") + 1:
            _show(self._held[:end])
            self._shown_line_is_open, self._held = self._held[end - 1] != "\n", self._held[end:]


def _show(text: str) -> None:
    with contextlib.suppress(OSError, UnicodeError):  # A closed stderr is no reason to lose the run.
        sys.stderr.write(text)
        sys.stderr.flush()

"""A status line that shares a terminal with the program's output.

rich's own live display holds back unfinished lines, which would hide the program's prompts and progress bars.
"""

import contextlib
import io
import os
import threading
from collections.abc import Callable
from typing import TextIO

_ERASE = "\r\x1b[K"
_REFRESH_SECONDS = 0.1


class StatusLine(io.TextIOBase):
    """Stands in for stderr, and takes the line away before each write."""

    def __init__(self, terminal: TextIO, text: Callable[[], str], *, is_drawn: bool) -> None:
        self._terminal, self._text = terminal, text
        self._drawn = ""
        self._is_mid_line = False
        self._lock = threading.RLock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._refresh, name="devfix status line", daemon=True)
        self.is_drawn = is_drawn
        if is_drawn:
            self._thread.start()

    def write(self, text: str) -> int:
        with self._lock:
            if text:
                self._draw("")
                self._terminal.write(text)
                self._terminal.flush()
                self._is_mid_line = not text.endswith("\n")
        return len(text)

    def say(self, line: str) -> None:
        """On a line of its own, even while the program shows a progress bar."""
        with self._lock, contextlib.suppress(OSError):
            self.write("\n" * self._is_mid_line + f"{line}\n")

    def erase(self) -> None:
        with self._lock:
            self._draw("")

    def close(self) -> None:
        self._stopping.set()
        if self.is_drawn:
            self._thread.join()
        self.erase()
        super().close()

    def _refresh(self) -> None:
        while not self._stopping.wait(_REFRESH_SECONDS):
            with self._lock, contextlib.suppress(OSError):
                # An unfinished line is the program's own progress bar or prompt.
                if not self._is_mid_line and not self._is_in_background():
                    width = os.get_terminal_size(self._terminal.fileno()).columns or 80
                    self._draw(self._text()[: width - 1])

    def _is_in_background(self) -> bool:
        """The line would then be drawn over the shell's prompt."""
        try:
            return os.tcgetpgrp(self._terminal.fileno()) != os.getpgrp()
        except OSError:
            return False

    def _draw(self, text: str) -> None:
        if text != self._drawn:
            self._drawn = text
            with contextlib.suppress(OSError):
                self._terminal.write(_ERASE + text)
                self._terminal.flush()

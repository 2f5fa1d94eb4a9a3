"""A status line that shares a terminal with the program's output.

The program writes straight to descriptor 2, and would trample a line drawn there. So descriptor 2 becomes a
pseudo-terminal, which the program still sees as a terminal, and a thread copies from it to the real one,
taking the status line away first.
"""

import contextlib
import os
import select
import termios
import threading
import tty
from collections.abc import Callable

_ERASE = b"\r\x1b[K"
_REFRESH_SECONDS = 0.1
_MOST_READS_AT_ONCE = 64


class StatusLine:
    def __init__(self, text: Callable[[], str]) -> None:
        self._text = text
        self._drawn = ""
        self._is_mid_line = False
        self._is_open = True
        self._lock = threading.Lock()
        self._incoming, outgoing = os.openpty()
        # The real terminal translates line endings; doing it here too would double them.
        tty.setraw(outgoing)
        os.set_blocking(self._incoming, False)
        self._terminal = os.dup(2)
        self._width()
        os.dup2(outgoing, 2)
        os.close(outgoing)
        self._thread = threading.Thread(target=self._relay, name="devfix status line", daemon=True)
        self._thread.start()

    def settle(self) -> None:
        """Shows all the output so far, and leaves the cursor at the start of an empty line."""
        with self._lock:
            self._copy()
            self._draw("")
            if self._is_mid_line:
                self._write(b"\n")
                self._is_mid_line = False

    def close(self) -> None:
        self._is_open = False
        self.settle()
        os.dup2(self._terminal, 2)
        self._thread.join()
        os.close(self._incoming)
        os.close(self._terminal)

    def _relay(self) -> None:
        while self._is_open:
            select.select([self._incoming], [], [], _REFRESH_SECONDS)
            with self._lock:
                self._copy()
                # An unfinished line is the program's own progress bar or prompt.
                if self._is_open and not self._is_mid_line:
                    self._draw(self._text()[: self._width() - 1])

    def _copy(self) -> None:
        with contextlib.suppress(OSError):
            for _ in range(_MOST_READS_AT_ONCE):
                if not (output := os.read(self._incoming, 1 << 16)):
                    break
                self._draw("")
                self._write(output)
                self._is_mid_line = not output.endswith(b"\n")

    def _draw(self, text: str) -> None:
        if text != self._drawn:
            self._write(_ERASE + text.encode())
            self._drawn = text

    def _width(self) -> int:
        """Also passes the terminal's size on to the program."""
        with contextlib.suppress(termios.error):
            size = termios.tcgetwinsize(self._terminal)
            termios.tcsetwinsize(self._incoming, size)
            return size[1] or 80
        return 80

    def _write(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            while data:
                data = data[os.write(self._terminal, data) :]

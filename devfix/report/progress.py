"""Live progress: phase, time, steps and findings. It shows on a terminal only."""

import contextlib
import os
import sys
import time
from typing import Self

from devfix.report.plain import count, printable
from devfix.report.statusline import StatusLine
from devfix.trace.records import Mismatch, Progress, Record, Span


class LiveProgress:
    """A context manager. Inside it, `sys.stderr` makes room for the status line."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._phase = "starting"
        self._steps = 0
        self._sites: set[tuple[Span, ...]] = set()
        self._line: StatusLine | None = None
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            self._line = self._cleanup.enter_context(StatusLine(sys.stderr, self._text))
            self._cleanup.enter_context(contextlib.redirect_stderr(self._line))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def on_phase(self, phase: str) -> None:
        self._phase, self._steps, self._sites = phase, 0, set()

    def on_record(self, record: Record) -> None:
        if isinstance(record, Progress):
            self._steps = max(self._steps, record.steps)
        elif isinstance(record, Mismatch) and record.action != "guarded":
            self._sites.add(tuple(frame.span for frame in record.frames[:1]))

    def hide(self) -> None:
        """Until the next phase."""
        self.on_phase("")
        if self._line:
            self._line.erase()

    def _text(self) -> str:
        if not self._phase:
            return ""
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        parts = [f"devfix: {printable(self._phase)}", f"{minutes}:{seconds:02}"]
        if self._steps:
            parts.append(count(self._steps, "step"))
        if self._sites:
            parts.append(f"{count(len(self._sites), 'mismatch', 'mismatches')} found")
        return " | ".join(parts)

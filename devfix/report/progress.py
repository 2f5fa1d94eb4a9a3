"""Progress on stderr: a status line on a terminal, and otherwise a plain line for each phase."""

import contextlib
import os
import re
import sys
import time
from typing import Self

from devfix.report.plain import count, line_label, printable
from devfix.report.statusline import StatusLine
from devfix.trace.records import Mismatch, Outcome, Progress, Record, Span

_UNPATCHED = ("tracing", "exploring")
"""In other phases a line's number is that of the patched file."""
_MOST_SHOWN = 10
_RUNS_FOR_A_FIX = 4
"""The original and the patched program, each with GPUs and with none."""
_SECONDS_BETWEEN_COUNTS = 10


class LiveProgress:
    """A context manager. Inside it, `sys.stderr` makes room for the status line."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._phase = "starting"
        self._steps = 0
        self._sites: set[tuple[Span, ...]] = set()
        self._shown: set[tuple[str, int]] = set()
        self._run, self._explored, self._last_patch_at, self._last_said = 1, 0, 0, 0.0
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        is_drawn = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._line = self._cleanup.enter_context(StatusLine(sys.stderr, self._text, is_drawn=is_drawn))
        self._cleanup.enter_context(contextlib.redirect_stderr(self._line))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def on_phase(self, phase: str) -> None:
        # A phase that counts its way through many items changes too often for a line each time.
        is_same = re.sub(r"[\d,]+", "", phase) == re.sub(r"[\d,]+", "", self._phase)
        self._phase, self._steps, self._sites = phase, 0, set()
        if re.match(r"verifying \d", phase):
            self._last_patch_at = self._run
        is_due = not is_same or time.monotonic() - self._last_said > _SECONDS_BETWEEN_COUNTS
        if phase and is_due and not self._line.is_drawn:
            self._last_said = time.monotonic()
            self._line.say(self._text())

    def on_record(self, record: Record) -> None:
        if isinstance(record, Progress):
            self._steps = max(self._steps, record.steps)
        elif isinstance(record, Outcome):
            self._run += 1
            self._explored += self._phase == "exploring"
        elif isinstance(record, Mismatch) and record.action != "guarded":
            self._sites.add(tuple(frame.span for frame in record.frames[:1]))
            if record.frames and self._phase in _UNPATCHED:
                self._show(record.frames[0].span)

    def _show(self, span: Span) -> None:
        if (span.path, span.line) not in self._shown and len(self._shown) < _MOST_SHOWN:
            self._shown.add((span.path, span.line))
            self._line.say(f"devfix: saw a device error at {printable(line_label(span.path, span.line))}")

    def hide(self) -> None:
        """Until the next phase."""
        self.on_phase("")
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
        if self._shown:
            # Each patch also runs with no GPU, and in the runs that were explored.
            expected = max(_RUNS_FOR_A_FIX + self._explored, self._last_patch_at + 1) + self._explored
            parts.append(f"run {self._run} of about {max(self._run, expected)}")
        return " | ".join(parts)

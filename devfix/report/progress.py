"""Live progress: phase, time, steps and findings. It shows on a terminal only."""

import contextlib
import os
import time
from typing import TYPE_CHECKING, Self

from devfix.report.plain import count, printable
from devfix.trace.records import Mismatch, Progress, Record, Span

if TYPE_CHECKING:
    from devfix.report.statusline import StatusLine


class LiveProgress:
    """Enter it before starting any process, so that they all inherit the stderr that it sets up."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._phase = "starting"
        self._steps = 0
        self._sites: set[tuple[Span, ...]] = set()
        self._line: StatusLine | None = None

    def __enter__(self) -> Self:
        if os.isatty(2) and os.name == "posix" and os.environ.get("TERM") != "dumb":
            from devfix.report.statusline import StatusLine

            with contextlib.suppress(OSError):
                self._line = StatusLine(self._text)
        return self

    def __exit__(self, *_: object) -> None:
        if self._line:
            self._line.close()

    def on_phase(self, phase: str) -> None:
        self._phase, self._steps, self._sites = phase, 0, set()
        if self._line:
            self._line.settle()

    def on_record(self, record: Record) -> None:
        if isinstance(record, Progress):
            self._steps = max(self._steps, record.steps)
        elif isinstance(record, Mismatch) and record.action != "guarded":
            self._sites.add(tuple(frame.span for frame in record.frames[:1]))

    def hide(self) -> None:
        """Until the next phase."""
        self.on_phase("")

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

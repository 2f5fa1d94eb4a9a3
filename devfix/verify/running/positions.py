"""Carries the positions in a patched program's trace back to the original text."""

import bisect
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from devfix.source.patching import splice, split_lines
from devfix.source.patching.edits import by_path, in_order
from devfix.source.text import Edit, Source
from devfix.trace.model import Trace
from devfix.trace.records import Cut, Frame, Lines, Span


def in_original_positions(trace: Trace, sources: Mapping[str, Source], edits: Iterable[Edit]) -> Trace:
    """Text that an edit added counts as the place where it was added."""
    maps = {path: _PositionMap(sources[path].text, own) for path, own in by_path(edits).items()}

    @functools.cache
    def span(patched: Span) -> Span:
        return maps[patched.path].original(patched) if patched.path in maps else patched

    def frames(patched: tuple[Frame, ...]) -> tuple[Frame, ...]:
        return tuple(Frame(span(frame.span), frame.function, frame.scope) for frame in patched)

    def carried(record: Any) -> Any:
        if isinstance(record, Lines) and record.path in maps:
            return maps[record.path].original_lines(record)
        if isinstance(record, Cut):
            start = Span(record.path, record.line, 0, record.line, 0)
            return dataclasses.replace(record, line=span(start).line)
        carriers: dict[str, Any] = {"span": span, "frames": frames, "process_group": frames}
        changes = {
            name: carry(getattr(record, name))
            for name, carry in carriers.items()
            if getattr(record, name, None)
        }
        return dataclasses.replace(record, **changes) if changes else record

    return Trace(map(carried, trace)) if maps else trace


class _Text:
    def __init__(self, text: str) -> None:
        self._lines = split_lines(text) or [""]
        self._starts = [0, *itertools.accumulate(map(len, self._lines))][:-1]

    def offset(self, line: int, utf8_column: int) -> int:
        index = min(max(line, 1), len(self._lines)) - 1
        return self._starts[index] + len(self._lines[index].encode()[:utf8_column].decode(errors="ignore"))

    def code_on(self, line: int) -> tuple[int, int]:
        """The offsets around the line's text, without its indentation and ending."""
        start = self.offset(line, 0)
        text = self._lines[self.position(start)[0] - 1].rstrip()
        return start + len(text) - len(text.lstrip()), start + len(text)

    def position(self, offset: int) -> tuple[int, int]:
        index = bisect.bisect_right(self._starts, offset) - 1
        return index + 1, len(self._lines[index][: offset - self._starts[index]].encode())


class _PositionMap:
    def __init__(self, text: str, edits: list[Edit]) -> None:
        self._edits = in_order(text, edits)
        self._before, self._after = _Text(text), _Text(splice(text, edits))

    def original(self, span: Span) -> Span:
        start = self._back(self._after.offset(span.line, span.column), is_end=False)
        end = self._back(self._after.offset(span.end_line, span.end_column), is_end=True)
        return Span(span.path, *self._before.position(start), *self._before.position(max(start, end)))

    def original_lines(self, lines: Lines) -> Lines:
        """A line that was only added stands for none: the one next to it may not have run."""
        ranges = (
            (self._back(start, is_end=False), self._back(end, is_end=True))
            for start, end in map(self._after.code_on, lines.numbers)
        )
        numbers = {self._before.position(start)[0] for start, end in ranges if start < end}
        return Lines(lines.path, tuple(sorted(numbers)))

    def _back(self, offset: int, *, is_end: bool) -> int:
        growth = 0
        for edit in self._edits:
            start = edit.start + growth
            # What starts where text was deleted is what followed that text.
            if offset < start or (offset == start and (is_end or edit.text)):
                break
            if offset < start + len(edit.text) + is_end:
                return edit.end if is_end else edit.start
            growth += len(edit.text) - (edit.end - edit.start)
        return offset - growth

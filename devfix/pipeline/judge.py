"""Compares a patched run with the run before it."""

import signal
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from devfix.diagnosis.evidence.symptoms import Evidence, Key, span_of
from devfix.findings.model import Edit
from devfix.patching import split_lines
from devfix.trace.model import Trace
from devfix.trace.records import Crash, Gradients, Span, Visit

Line = tuple[str, int]


@dataclass(frozen=True)
class Objection:
    reason: str
    is_refutation: bool = True
    """False: the run proves nothing either way."""


class Comparison:
    def __init__(
        self, before: Evidence, after: Evidence, edits: Sequence[Edit], known: Collection[Key] = ()
    ) -> None:
        self.before, self.after = before, after
        self._known = before.keys | set(known)
        self._edited = self.lines_of(edits)
        self._reached_before, self._reached_after = _reached(before.trace), _reached(after.trace)

    def lines_of(self, edits: Iterable[Edit]) -> set[Line]:
        def line(edit: Edit, offset: int) -> int:
            return len(split_lines(self.before.workspace.sources[edit.path].text[:offset] + "."))

        return {
            (edit.path, at)
            for edit in edits
            for at in range(line(edit, edit.start), line(edit, edit.end) + 1)
        }

    def new_mismatches(self) -> set[Key]:
        """One in code that the earlier run died before reaching is not held against a fix."""
        old = {_place(key) for key in self._known}
        return {
            key
            for key in self.after.keys
            if _place(key) not in old
            and (self.before.trace.succeeded or _lines(key.span) & self._reached_before)
        }

    def objection_to_all(self) -> Objection | None:
        """What is wrong with the run as a whole."""
        if self.after.trace.stopped == "interrupt":
            return Objection("the run was interrupted", is_refutation=False)
        if self.after.trace.stopped and not self.before.trace.stopped:
            return Objection("the patched program ran out of time", is_refutation=False)
        for key in sorted(self.new_mismatches(), key=repr):
            return Objection(f"it causes a new mismatch{_at(key.span)}")
        if not self._got_as_far():
            return Objection(f"the patched program {failure_of(self.after.trace)}")
        before, after = _gradients(self.before.trace), _gradients(self.after.trace)
        for span, count in before.items():
            if after.get(span, count) < count:
                return Objection(f"a parameter loses its gradient{_at(span)}")
        return None

    def objection_to(self, keys: Collection[Key], edits: Sequence[Edit]) -> Objection | None:
        """What is wrong with the one fix that should end the symptoms `keys`."""
        unknown = {_place(key) for key in self.after.keys - self._known}
        for key in keys:
            if key in self.after.keys or _place(key) in unknown:
                return Objection(f"the mismatch{_at(key.span)} remains")
        for key in keys:
            # A few failures, such as that of an optimizer's constructor, are on a line with no torch call.
            is_traceable = bool(_lines(key.span) & self._reached_before)
            if not (_lines(key.span) if is_traceable else self.lines_of(edits)) & self._reached_after:
                return Objection(f"the line{_at(key.span)} did not run again", is_refutation=False)
        return None

    def _got_as_far(self) -> bool:
        before, after = self.before.trace, self.after.trace
        if after.succeeded or (before.stopped and after.stopped):
            return True
        if (
            before.succeeded
            or before.stopped
            or not self._reached_before - self._edited <= self._reached_after
        ):
            return False
        died, dies = _crash_sites(before), _crash_sites(after)
        return died == dies or not any(
            line in self._reached_before or line in self._edited for _, line in dies - died
        )


def failure_of(trace: Trace) -> str:
    """Completes a sentence that starts with the program."""
    for crash in trace.all(Crash):
        return f"fails{_at(crash.frames[0].span if crash.frames else None)} with {crash.error}"
    if (number := trace.status - 128) in set(signal.Signals):
        return f"is ended by {signal.Signals(number).name}"
    return f"exits with status {trace.status}"


def _place(key: Key) -> tuple[object, ...]:
    return key.kind, key.op, key.span, key.argument


def _at(span: Span | None) -> str:
    return f" at {span.path}:{span.line}" if span else ""


def _lines(span: Span | None) -> set[Line]:
    return {(span.path, line) for line in range(span.line, span.end_line + 1)} if span else set()


def _reached(trace: Trace) -> set[Line]:
    spans = [visit.span for visit in trace.all(Visit)] + [span_of(each) for each in trace.placements.values()]
    return {line for span in spans for line in _lines(span)}


def _gradients(trace: Trace) -> dict[Span, int]:
    return {each.span: each.count for each in sorted(trace.all(Gradients), key=lambda each: each.count)}


def _crash_sites(trace: Trace) -> set[tuple[str, Line]]:
    return {
        (crash.error.partition(":")[0], (frame.span.path, frame.span.line))
        for crash in trace.all(Crash)
        for frame in crash.frames[:1]
    }

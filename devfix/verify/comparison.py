"""A patched run beside the run before it: which lines each reached, and which mismatches are new."""

from collections.abc import Collection, Iterable, Sequence

from devfix.diagnosis.symptoms import Evidence, Key, span_of
from devfix.source.text import Edit
from devfix.trace.model import Trace
from devfix.trace.records import Crash, Span, Visit

Line = tuple[str, int]


class Comparison:
    def __init__(
        self, before: Evidence, after: Evidence, edits: Sequence[Edit], known: Collection[Key] = ()
    ) -> None:
        self.before, self.after, self.edits = before, after, tuple(edits)
        self.known = before.keys | set(known)
        self.edited = self.lines_of(edits)
        self.reached_before, self.reached_after = _reached(before.trace), _reached(after.trace)

    def lines_of(self, edits: Iterable[Edit]) -> set[Line]:
        return self.before.workspace.lines_of(edits)

    def skips_a_cause(self) -> bool:
        """Whether a line that was edited, or that placed a misplaced tensor, ran before and did not now."""
        placed = (span_of(step) for symptom in self.before.symptoms for step in symptom.chain)
        return bool(self.edited.union(*map(lines_in, placed)) & self.reached_before - self.reached_after)

    def new_mismatches(self) -> set[Key]:
        """One in code that the earlier run died before reaching is not held against a fix."""
        old = {place_of(key) for key in self.known}
        return {
            key
            for key in self.after.keys
            if place_of(key) not in old
            and (self.before.trace.succeeded or lines_in(key.span) & self.reached_before)
        }

    def got_further(self) -> bool:
        """For a program that failed: it now passes, or fails only after code that it had not reached."""
        fails_later = crash_sites(self.before.trace) != crash_sites(self.after.trace)
        return self.after.trace.succeeded or (
            fails_later and bool(self.reached_after - self.reached_before - self.edited)
        )


def place_of(key: Key) -> tuple[object, ...]:
    """Which operand of which call, wherever the tensor came from."""
    return key.kind, key.op, key.span, key.argument


def lines_in(span: Span | None) -> set[Line]:
    return {(span.path, line) for line in range(span.line, span.end_line + 1)} if span else set()


def _reached(trace: Trace) -> set[Line]:
    spans = [visit.span for visit in trace.all(Visit)] + [span_of(each) for each in trace.placements.values()]
    return {line for span in spans for line in lines_in(span)}


def first_line(span: Span) -> Line:
    return span.path, span.line


def crash_sites(trace: Trace) -> set[tuple[str, Line]]:
    return set(filter(None, map(site_of, trace.all(Crash))))


def site_of(crash: Crash) -> tuple[str, Line] | None:
    return (crash.error.partition(":")[0], first_line(crash.frames[0].span)) if crash.frames else None

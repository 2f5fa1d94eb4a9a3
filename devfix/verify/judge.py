"""Compares the course of a patched run with that of the run before it."""

import signal
from collections.abc import Collection, Iterable, Iterator, Sequence

from devfix.common.device_names import is_gpu
from devfix.diagnosis.symptoms import Evidence, Key, Symptom, span_of
from devfix.source.text import Edit
from devfix.trace.model import Trace
from devfix.trace.records import Crash, Gradients, SharedWrite, Span, Visit
from devfix.verify.verdict import Verdict, refuted, unchecked

Line = tuple[str, int]


class Comparison:
    def __init__(
        self, before: Evidence, after: Evidence, edits: Sequence[Edit], known: Collection[Key] = ()
    ) -> None:
        self.before, self.after, self.edits = before, after, tuple(edits)
        self._known = before.keys | set(known)
        self._edited = self.lines_of(edits)
        self._reached_before, self._reached_after = _reached(before.trace), _reached(after.trace)

    def lines_of(self, edits: Iterable[Edit]) -> set[Line]:
        return self.before.workspace.lines_of(edits)

    def skips_a_cause(self) -> bool:
        """Whether a line that was edited, or that placed a misplaced tensor, ran before and did not now."""
        placed = (span_of(step) for symptom in self.before.symptoms for step in symptom.chain)
        return bool(self._edited.union(*map(_lines, placed)) & self._reached_before - self._reached_after)

    def new_mismatches(self) -> set[Key]:
        """One in code that the earlier run died before reaching is not held against a fix."""
        old = {_place(key) for key in self._known}
        return {
            key
            for key in self.after.keys
            if _place(key) not in old
            and (self.before.trace.succeeded or _lines(key.span) & self._reached_before)
        }

    def objection_to_all(self) -> Verdict | None:
        """What is wrong with the run as a whole."""
        if self.after.trace.stopped == "interrupt":
            return unchecked("the run was interrupted")
        if self.after.trace.stopped and not self.before.trace.stopped:
            return unchecked("the patched program ran out of time")
        for key in sorted(self.new_mismatches(), key=repr):
            return refuted(f"it causes a new mismatch{at(key.span)}")
        if not self._got_as_far():
            # In a test suite, the failures that were there before are no reason.
            known = _crash_sites(self.before.trace)
            new = (
                each for each in self.after.trace if not (isinstance(each, Crash) and _site_of(each) in known)
            )
            news = Trace(new)
            return refuted(f"the patched program {failure_of(news if news.crash else self.after.trace)}")
        return None

    def objection_to_changes(self, symptoms: Iterable[Symptom]) -> Verdict | None:
        """What a run that got past the mismatches does differently: in training, in writes or in layout."""
        before, after = _gradients(self.before.trace), _gradients(self.after.trace)
        for (path, line), count in before.items():
            if (path, line) not in after and not self.after.trace.succeeded:
                continue
            if after.get((path, line), 0) < count:
                return refuted(f"a parameter loses its gradient at {path}:{line}")
        earlier = {_first_line(each.span) for each in self.before.trace.all(SharedWrite)}
        for write in self.after.trace.all(SharedWrite):
            if write.to == "copy" and _first_line(write.span) not in earlier:
                return refuted(f"the write{at(write.span)} changes only a copy")
        was, now = _module_devices(self.before.trace), _module_devices(self.after.trace)
        causes = {_first_line(span) for each in symptoms for span in _causes(each) if span}
        for (path, line), devices in was.items():
            if (path, line) not in causes and (left := devices - now.get((path, line), devices)):
                return refuted(f"the module that is placed at {path}:{line} leaves {min(left)}")
        return None

    def objection_to(self, keys: Collection[Key], edits: Sequence[Edit]) -> Verdict | None:
        """What is wrong with the one fix that should end the symptoms `keys`."""
        unknown = {_place(key) for key in self.after.keys - self._known}
        for key in keys:
            if key in self.after.keys or _place(key) in unknown:
                return refuted(f"the mismatch{at(key.span)} remains")
        for key in (each for each in keys if each.is_of_operator):
            # A few failures, such as that of an optimizer's constructor, are on a line with no torch call.
            is_traceable = bool(_lines(key.span) & self._reached_before)
            if not (_lines(key.span) if is_traceable else self.lines_of(edits)) & self._reached_after:
                return unchecked(f"the line{at(key.span)} did not run again")
        return None

    def lines_off_gpu(self) -> Iterator[Span]:
        """Those that worked on a GPU, and no longer do. A checkpoint may be read through the CPU."""
        loads = {
            line
            for each in self.before.trace.placements.values()
            if each.kind == "load"
            for line in _lines(span_of(each))
        }
        now: dict[Line, set[str]] = {}
        for visit in self.after.trace.all(Visit):
            for line in _lines(visit.span):
                now.setdefault(line, set()).add(visit.device)
        for visit in self.before.trace.all(Visit):
            line = _first_line(visit.span)
            if (
                is_gpu(visit.device)
                and line not in loads
                and visit.device not in now.get(line, {visit.device})
            ):
                yield visit.span

    def line_on_other_gpus(self) -> Line | None:
        """One that has left a GPU, or come to use one."""
        was, now = _gpus_by_line(self.before.trace), _gpus_by_line(self.after.trace)
        return next((line for line, gpus in was.items() if now.get(line, gpus) != gpus), None)

    def got_further(self) -> bool:
        """For a program that failed: it now passes, or fails only after code that it had not reached."""
        fails_later = _crash_sites(self.before.trace) != _crash_sites(self.after.trace)
        return self.after.trace.succeeded or (
            fails_later and bool(self._reached_after - self._reached_before - self._edited)
        )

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
    doubt = " (a made-up value may be the cause)" * (trace.is_made_up and not trace.lacks_gpu)
    if crash := trace.crash:
        return f"fails{at(crash.frames[0].span if crash.frames else None)} with {crash.error}{doubt}"
    if (number := trace.status - 128) in set(signal.Signals):
        return f"is ended by {signal.Signals(number).name}"
    return f"exits with status {trace.status}{doubt}"


def _place(key: Key) -> tuple[object, ...]:
    return key.kind, key.op, key.span, key.argument


def at(span: Span | None) -> str:
    return f" at {span.path}:{span.line}" if span else ""


def _lines(span: Span | None) -> set[Line]:
    return {(span.path, line) for line in range(span.line, span.end_line + 1)} if span else set()


def _reached(trace: Trace) -> set[Line]:
    spans = [visit.span for visit in trace.all(Visit)] + [span_of(each) for each in trace.placements.values()]
    return {line for span in spans for line in _lines(span)}


def _gpus_by_line(trace: Trace) -> dict[Line, set[str]]:
    seen: list[tuple[Span | None, str]] = [(visit.span, visit.device) for visit in trace.all(Visit)]
    seen += [(span_of(each), each.device) for each in trace.placements.values()]
    gpus: dict[Line, set[str]] = {}
    for span, device in seen:
        for line in sorted(_lines(span)):
            gpus.setdefault(line, set()).update(filter(is_gpu, [device]))
    return gpus


def _first_line(span: Span) -> Line:
    return span.path, span.line


def _gradients(trace: Trace) -> dict[Line, int]:
    """The most that any pass had, since layers may be dropped at random."""
    return {
        _first_line(each.span): each.count
        for each in sorted(trace.all(Gradients), key=lambda each: each.count)
    }


def _module_devices(trace: Trace) -> dict[Line, set[str]]:
    """The GPUs that each line moves modules to."""
    devices: dict[Line, set[str]] = {}
    for each in trace.placements.values():
        if each.kind == "move" and is_gpu(each.device) and (span := span_of(each)):
            devices.setdefault(_first_line(span), set()).add(each.device)
    return devices


def _causes(symptom: Symptom) -> set[Span | None]:
    """The placements that a fix for the symptom may change, which the start of a split never is."""
    evidence, mismatch = symptom.evidence, symptom.mismatch
    moves = (evidence.placement(id) for holder in symptom.operand.holders for id in holder.moves)
    spans = {span_of(each) for each in (*symptom.chain, *moves) if each} | {span_of(mismatch)}
    if mismatch.process_group:
        # Setting a rank's current GPU changes every placement that names none.
        spans |= {span_of(each) for each in evidence.trace.placements.values() if each.chosen == "current"}
    return spans if mismatch.kind == "primary" else spans - evidence.moves_of_split_modules


def _crash_sites(trace: Trace) -> set[tuple[str, Line]]:
    return set(filter(None, map(_site_of, trace.all(Crash))))


def _site_of(crash: Crash) -> tuple[str, Line] | None:
    return (crash.error.partition(":")[0], _first_line(crash.frames[0].span)) if crash.frames else None

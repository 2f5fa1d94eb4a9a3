"""Which tests of a lifted suite an edit needs, and which of their failures count against it."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property

from devfix.trace.model import Trace
from devfix.trace.records import (
    Crash,
    Gradients,
    Mismatch,
    Outcome,
    Placement,
    Record,
    Scope,
    SuiteTest,
    Visit,
)

WHOLE_PROGRAM = ""
"""Stands among the failed tests for a script that fails, or a suite that does not get to its end."""
_SOME_FAILED = 1
_RETRIES = 2

Line = tuple[str, int]
Run = Callable[[Collection[str] | None], Trace]


class Suite:
    """The tests of the `first` run. A script is a suite with no tests, and is always run whole."""

    def __init__(self, first: Trace) -> None:
        self.first = first
        self.has_tests = bool(first.all(SuiteTest))
        self.runs_in_part = True
        """Whether a patched run may leave out the tests that reach no edit."""
        self.on_cpu: Trace | None = None
        """The latest plain run in which no test failed because of an edit."""
        self.failing_on_cpu: set[str] = set()
        """The tests that were seen to fail with no edits and nothing lifted."""
        self.objection = ""
        """Why the suite gives no verdict although it got to its end."""
        self._selected: frozenset[str] = frozenset()
        """It only grows, so that each test runs after the same others as it did before."""

    def is_whole(self, trace: Trace) -> bool:
        return self._reach.keys() <= {each.name for each in trace.all(SuiteTest)}

    def newly_failed(self, trace: Trace) -> set[str]:
        return failed_in(trace) - failed_in(self.first)

    def run_patched(self, edited: set[Line], like: Trace, patched: Run, original: Run) -> Trace:
        """Runs the tests that reach an edited line or had a mismatch."""
        self._selected = self._selected_for(edited, like)
        selection = self.selection_for(edited, like)
        trace = patched(selection)
        trace, broken = confirmed(trace, self.newly_failed(trace) - {WHOLE_PROGRAM}, patched, original)
        if selection is not None:
            trace = Trace([*trace, *self._left_out(trace, like, edited)])
        return with_outcome(trace, broken)

    def selection_for(self, edited: set[Line], like: Trace) -> frozenset[str] | None:
        """The tests that `run_patched` would run. None stands for all."""
        selected = self._selected_for(edited, like)
        is_part = self.runs_in_part and self._can_run_in_part and 0 < len(selected) < len(self._reach)
        return selected if is_part else None

    @cached_property
    def _reach(self) -> dict[str, set[Line]]:
        reach: dict[str, set[Line]] = defaultdict(set)
        for test in self.first.all(SuiteTest):
            reach[test.name] |= {(each.path, number) for each in test.reached for number in each.numbers}
        return dict(reach)

    @cached_property
    def _can_run_in_part(self) -> bool:
        """A mismatch that no test owns may come from a process that a test started, or from a fixture."""
        owned = {id for test in self.first.all(SuiteTest) for id in test.mismatches}
        return all(each.id in owned for each in self.first.all(Mismatch) if each.action != "raised")

    def _selected_for(self, edited: set[Line], like: Trace) -> frozenset[str]:
        reaching = {name for name, lines in self._reach.items() if lines & edited}
        faulty = {each.name for run in (self.first, like) for each in run.all(SuiteTest) if each.mismatches}
        return self._selected | reaching | faulty

    def _left_out(self, trace: Trace, like: Trace, edited: set[Line]) -> Iterator[Record]:
        """What the tests that did not run would have recorded again, as far as a diagnosis needs it."""
        others = set().union(*(lines for name, lines in self._reach.items() if name not in self._selected))
        untouched = others - edited
        trained = {each.span for each in trace.all(Gradients)}
        for record in like:
            if isinstance(record, Visit | Gradients):
                is_kept = (record.span.path, record.span.line) in others or isinstance(record, Gradients)
                if is_kept and record.span not in trained:
                    yield record
            elif isinstance(record, Placement):
                span = record.frames[0].span if record.frames else None
                if span and (span.path, span.line) in untouched and record.id not in trace.placements:
                    yield record
            elif isinstance(record, Scope):
                yield record


def failed_in(trace: Trace) -> set[str]:
    tests = trace.all(SuiteTest)
    failed = {each.name for each in tests if each.failed}
    got_to_end = trace.succeeded or (bool(tests) and trace.status == _SOME_FAILED and not trace.stopped)
    return failed if got_to_end else failed | {WHOLE_PROGRAM}


def passed_in(trace: Trace) -> set[str]:
    return {each.name for each in trace.all(SuiteTest)} - failed_in(trace)


def confirmed(trace: Trace, suspects: set[str], patched: Run, original: Run) -> tuple[Trace, list[str]]:
    """Of the tests that have just failed, those that do so every time, and never without the edits.

    If Ctrl-C stops one of these further runs, the trace that comes back says that it was interrupted.
    """
    for run in () if trace.stopped else (original, patched) * _RETRIES:
        if not suspects:
            break
        again = run(None if WHOLE_PROGRAM in suspects else suspects)
        if again.stopped == "interrupt":
            return interrupted(trace, again), []
        if run is original:
            suspects -= set() if again.stopped else failed_in(again)
        else:
            suspects -= passed_in(again) | ({WHOLE_PROGRAM} - failed_in(again))
    return trace, sorted(suspects)


def interrupted(trace: Trace, later: Trace) -> Trace:
    """`trace`, but ending as the `later` run did, which Ctrl-C stopped."""
    return Trace([*(each for each in trace if not isinstance(each, Outcome)), *later.all(Outcome)])


def with_outcome(trace: Trace, broken: Collection[str]) -> Trace:
    """A suite that got to its end has passed, unless a test is `broken`."""
    if WHOLE_PROGRAM in failed_in(trace) or not trace.all(SuiteTest):
        return trace
    crashes = [Crash(f"a new failure in {min(broken)}")] if broken else []
    outcomes = [dataclasses.replace(each, status=_SOME_FAILED * bool(broken)) for each in trace.all(Outcome)]
    return Trace([*(each for each in trace if not isinstance(each, Outcome | Crash)), *crashes, *outcomes])

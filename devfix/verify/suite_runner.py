"""Runs a lifted suite: only the tests that an edit bears on, and judged by the tests that passed at first."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property

from devfix.source.patching import patched_files
from devfix.source.text import Edit
from devfix.trace.model import Trace
from devfix.trace.records import (
    Crash,
    Draws,
    Gradients,
    Machine,
    Mismatch,
    Outcome,
    Placement,
    Record,
    Scope,
    SuiteTest,
    Visit,
)
from devfix.verify.runner import Runner

WHOLE_PROGRAM = ""
"""Stands among the failed tests for a script that fails, or a suite that does not get to its end."""
_SOME_FAILED = 1
_RETRIES = 2

Line = tuple[str, int]
Run = Callable[[Collection[str] | None], Trace]


class SuiteRunner(Runner):
    """A script is a suite with no tests, and is always run whole."""

    narrows = True
    _first = Trace()
    _selected: frozenset[str] = frozenset()
    """It only grows, so that a run has each test that the run before it had, and in the same company."""

    def first(self) -> Trace:
        self._first = super().first()
        return _with_outcome(self._first, ())

    def is_whole(self, trace: Trace) -> bool:
        return self._reach.keys() <= {each.name for each in trace.all(SuiteTest)}

    @property
    def failed_at_first(self) -> set[str]:
        return failed_in(self._first)

    def patched(self, edits: Sequence[Edit], like: Trace) -> Trace:
        from devfix.analysis.workspace import Workspace

        edited = Workspace(self._sources).lines_of(edits)
        self._selected |= {name for name, lines in self._reach.items() if lines & edited}
        self._selected |= {
            each.name for run in (self._first, like) for each in run.all(SuiteTest) if each.mismatches
        }
        draws = Trace([*like.all(Draws), *self._first.all(Draws)])

        def running(edits: Sequence[Edit]) -> Run:
            def run(tests: Collection[str] | None) -> Trace:
                self._tests = tests
                return Runner.patched(self, edits, draws)

            return run

        trace = running(edits)(self._selection)
        if not self._reach:
            return trace
        suspects = failed_in(trace) - self.failed_at_first - {WHOLE_PROGRAM}
        trace, broken = _confirmed(trace, suspects, running(edits), running(()))
        if self._selection is not None:
            trace = Trace([*trace, *self._left_out(trace, like, edited)])
        return _with_outcome(trace, broken)

    def on_other_machine(self, edits: Sequence[Edit], gpus: int, like: Trace | None = None) -> Trace:
        trace = super().on_other_machine(edits, gpus, like)
        return _with_outcome(trace, failed_in(trace) - self.failed_at_first)

    def plain(self, edits: Sequence[Edit], tests: Collection[str] | None, seed: int = 0) -> Trace:
        """As the project's own CI runs them, with nothing lifted."""
        files = patched_files(self._root, self._sources, edits)
        return self._launcher.run(self._spec(patched=files, tests=tests, plain=True, seed=seed))

    def broken_on_cpu(self, edits: Sequence[Edit]) -> tuple[Trace, list[str]]:
        """The plain run of the whole patched suite, and the tests that fail in it because of the edits."""
        trace = self.plain(edits, None)
        return _confirmed(
            trace,
            failed_in(trace),
            lambda tests: self.plain(edits, tests),
            lambda tests: self.plain((), tests),
        )

    def failing_only_lifted(self, edits: Sequence[Edit], suspects: set[str]) -> tuple[set[str], str]:
        """Of tests that failed lifted and passed on the CPU, those that do so each time; and any stop.

        The whole suite runs, since a test may fail for what an earlier one left behind.
        """
        files = patched_files(self._root, self._sources, edits)
        # Virtual GPUs draw the CPU's numbers. Real ones draw others, so there one seed may be bad luck.
        is_real = not all(each.virtual for each in self._first.all(Machine))
        for attempt, is_lifted in enumerate((True, False, True), 1):
            if not suspects:
                break
            seed = attempt if is_real else 0
            again = (
                self._launcher.run(self._spec(patched=files, healed_tries=self._overruled, seed=seed))
                if is_lifted
                else self.plain(edits, None, seed)
            )
            if again.stopped:
                return suspects, again.stopped
            suspects = suspects - (passed_in(again) if is_lifted else failed_in(again))
        return suspects, ""

    @cached_property
    def _reach(self) -> dict[str, set[Line]]:
        reach: dict[str, set[Line]] = defaultdict(set)
        for test in self._first.all(SuiteTest):
            reach[test.name] |= {(each.path, number) for each in test.reached for number in each.numbers}
        return dict(reach)

    @cached_property
    def _can_narrow(self) -> bool:
        """A mismatch that no test owns may come from a process that a test started, or from a fixture."""
        owned = {id for test in self._first.all(SuiteTest) for id in test.mismatches}
        return all(each.id in owned for each in self._first.all(Mismatch) if each.action != "raised")

    @property
    def _selection(self) -> frozenset[str] | None:
        is_part = self.narrows and self._can_narrow and 0 < len(self._selected) < len(self._reach)
        return self._selected if is_part else None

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


def _confirmed(trace: Trace, suspects: set[str], patched: Run, original: Run) -> tuple[Trace, list[str]]:
    """Of the tests that have just failed, those that do so every time, and never without the edits.

    If Ctrl-C stops one of these further runs, the trace that comes back says that it was interrupted.
    """
    for run in () if trace.stopped else (original, patched) * _RETRIES:
        if not suspects:
            break
        again = run(None if WHOLE_PROGRAM in suspects else suspects)
        if again.stopped == "interrupt":
            return Trace(
                [*(each for each in trace if not isinstance(each, Outcome)), *again.all(Outcome)]
            ), []
        if run is original:
            suspects -= set() if again.stopped else failed_in(again)
        else:
            suspects -= passed_in(again) | ({WHOLE_PROGRAM} - failed_in(again))
    return trace, sorted(suspects)


def _with_outcome(trace: Trace, broken: Collection[str]) -> Trace:
    """A suite that got to its end has passed, unless a test is `broken`."""
    if WHOLE_PROGRAM in failed_in(trace) or not trace.all(SuiteTest):
        return trace
    crashes = [Crash(f"a new failure in {min(broken)}")] if broken else []
    outcomes = [dataclasses.replace(each, status=_SOME_FAILED * bool(broken)) for each in trace.all(Outcome)]
    return Trace([*(each for each in trace if not isinstance(each, Outcome | Crash)), *crashes, *outcomes])

"""Guesses which runs the checks will ask for, so that idle cores can make them meanwhile."""

from collections.abc import Iterator, Sequence

from devfix.launch import RunSpec
from devfix.launch.ahead import Ahead
from devfix.source.text import Edit
from devfix.trace.model import Trace
from devfix.trace.records import Crash, Mismatch
from devfix.verify.running.runner import Runner
from devfix.verify.running.suite import WHOLE_PROGRAM, failed_in

Edits = Sequence[Edit]


class Foresight:
    def __init__(self, runner: Runner, ahead: Ahead) -> None:
        """Made before the first run."""
        self._runner, self._ahead = runner, ahead
        if not runner.is_lifted:
            ahead.import_for(runner.spec_on_machine(0))

    def start(self) -> None:
        """Once the original has run, and been explored."""
        self._ahead.learn_from(self._runner.suite.first, self._is_as_expected)
        self.expect()

    def expect(self, steps: Sequence[Edits] = (), written: Edits = (), like: Trace | None = None) -> None:
        """The runs that will be needed if each of these `steps` holds.

        Each has all the edits so far, and the first is about to be run. Of the last, only some may be
        `written`. `like` is the run that they go on from.
        """
        runner, first = self._runner, self._runner.suite.first
        if first.lacks_gpu or all(each.action == "guarded" for each in first.all(Mismatch)):
            return
        runs = self._of_suite(steps, written, like or first) if runner.is_lifted else self._of_script(steps)
        self._ahead.expect([runner.completed(spec, edits) for spec, edits in runs])

    def _of_script(self, steps: Sequence[Edits]) -> Iterator[tuple[RunSpec, Edits]]:
        without_gpu, passes = self._runner.spec_on_machine(0), self._runner.passes_without_gpu
        if passes is None:
            yield without_gpu, ()
        if steps and passes is not False:
            yield without_gpu, steps[0]

    def _of_suite(
        self, steps: Sequence[Edits], written: Edits, like: Trace
    ) -> Iterator[tuple[RunSpec, Edits]]:
        runner, suite = self._runner, self._runner.suite
        if self._failed_tests_on_cpu.tests and not suite.failing_on_cpu:
            yield self._failed_tests_on_cpu, ()
        for edits in steps:
            yield runner.spec_like(like, suite.selection_for(runner.lines_of(edits), like)), edits
        finals = [(like, edits) for edits in steps[-1:]]
        if written and set(written) != set(steps[-1]):
            finals.append((suite.first, written))
        yield from ((runner.spec_like(run, None), edits) for run, edits in finals)
        yield from ((runner.spec_of_tests(None, plain=True), edits) for _, edits in finals)

    @property
    def _failed_tests_on_cpu(self) -> RunSpec:
        return self._runner.spec_of_tests(failed_in(self._runner.suite.first) - {WHOLE_PROGRAM}, plain=True)

    def _is_as_expected(self, spec: RunSpec, trace: Trace) -> bool:
        """Whether all that fails in it is known to fail when nothing else runs."""
        failed, suite = failed_in(trace), self._runner.suite
        if WHOLE_PROGRAM in failed:
            if spec.gpus == 0 and not spec.patched:
                return any(each.kind == "no-gpu" and each.action == "raised" for each in trace.all(Mismatch))
            errors, known = ({each.error for each in run.all(Crash)} for run in (trace, suite.first))
            return spec.gpus is None and not spec.plain and bool(errors) and errors <= known
        if not spec.plain:
            return failed <= failed_in(suite.first)
        alone = self._ahead.made_alone(self._runner.completed(self._failed_tests_on_cpu, ()))
        return failed <= suite.failing_on_cpu | (failed_in(alone) if alone else set())

"""The runs that the checks compare. Those that several fixes need are made once."""

from collections.abc import Callable, Sequence
from functools import cached_property

from devfix.analysis.coverage import Coverage
from devfix.diagnosis.symptoms import Evidence
from devfix.explore.command import Command
from devfix.explore.reach import may_reach
from devfix.plan.problems import Problem
from devfix.source.text import Edit
from devfix.trace.model import Trace
from devfix.trace.records import CHECK, QUIT, Machine
from devfix.verify.running.foresight import Foresight
from devfix.verify.running.runner import Runner

_FULL_NODE = 8


class Interrupted(Exception):
    """Ctrl-C stopped one of the further runs that a check needed."""


class Runs:
    """Of one command. `is_chosen`: by devfix, and not by the user."""

    def __init__(
        self,
        runner: Runner,
        original: Evidence,
        on_phase: Callable[[str], None],
        command: Command | None = None,
        *,
        is_chosen: bool = False,
        foresight: Foresight | None = None,
    ) -> None:
        self.command, self.is_chosen = command or Command(runner.workload.program), is_chosen
        self.runner, self.original, self.on_phase = runner, original, on_phase
        self.foresight = foresight
        self.was_interrupted = original.trace.stopped == "interrupt"
        self._edits: dict[Evidence, Sequence[Edit]] = {original: ()}
        self._repeats: dict[Evidence, list[Trace]] = {}

    def patched(self, edits: Sequence[Edit], before: Evidence) -> Evidence:
        trace = self.noting_interrupt(self.runner.patched(edits, before.trace))
        after = Evidence(trace, before.workspace, before)
        self._edits[after] = edits
        return after

    def __contains__(self, run: Evidence) -> bool:
        return run in self._edits

    def counts(self, problem: Problem) -> bool:
        """Settings that devfix chose may well ask for a GPU too many, or be refused by the program."""
        is_refusal = any(key.op in (CHECK, QUIT) or key.kind == "no-such-gpu" for key in problem.keys)
        return not (self.is_chosen and (is_refusal or problem.candidates[0].severity == "note"))

    def edits_in(self, run: Evidence) -> Sequence[Edit]:
        return self._edits[run]

    def same_as_with(self, edits: Sequence[Edit]) -> Evidence | None:
        """A run that was made with these edits, but for some that it never reached."""
        made = [(run, set(own) ^ set(edits)) for run, own in reversed(self._edits.items())]
        for run, differing in sorted(made, key=lambda row: len(row[1])):
            if run.trace.stopped == "interrupt" and run is not self.original:
                continue
            if not differing:
                return run
            coverage = Coverage(run.trace)
            if not any(may_reach(coverage, run.workspace, each) for each in differing):
                same = Evidence(run.trace, run.workspace, run.earlier)
                self._edits[same] = edits
                return same
        return None

    def repeated(self, run: Evidence, count: int, like: Trace) -> list[Trace]:
        repeats = self._repeats.setdefault(run, [])
        while len(repeats) < count:
            self.on_phase("running again, to tell chance from change")
            repeats.append(self._unless_interrupted(self.runner.patched(self._edits[run], like)))
        return repeats

    def on_other_machine(self, edits: Sequence[Edit], gpus: int, like: Trace | None = None) -> Trace:
        return self._unless_interrupted(self.runner.on_other_machine(edits, gpus, like))

    @cached_property
    def original_without_gpu(self) -> Trace:
        self.on_phase("trying with no GPU")
        return self.on_other_machine((), 0)

    @cached_property
    def original_with_more_gpus(self) -> tuple[int, Evidence]:
        self.on_phase("trying with the GPU that is missing")
        present = max((each.gpus for each in self.original.trace.all(Machine)), default=0)
        for gpus in (present + 1, max(present + 1, _FULL_NODE)):
            trace = self.on_other_machine((), gpus)
            if not trace.lacks_gpu:
                break
        return gpus, Evidence(trace, self.original.workspace)

    def noting_interrupt(self, trace: Trace) -> Trace:
        self.was_interrupted |= trace.stopped == "interrupt"
        return trace

    def _unless_interrupted(self, trace: Trace) -> Trace:
        if self.noting_interrupt(trace).stopped == "interrupt":
            raise Interrupted
        return trace

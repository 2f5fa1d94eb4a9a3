"""The runs that the checks compare. Those that several fixes need are made once."""

from collections.abc import Callable, Sequence
from functools import cached_property

from devfix.diagnosis.symptoms import Evidence
from devfix.source.text import Edit
from devfix.trace.model import Trace
from devfix.trace.records import Machine
from devfix.verify.running.runner import Runner

_FULL_NODE = 8


class Interrupted(Exception):
    """Ctrl-C stopped one of the further runs that a check needed."""


class Runs:
    def __init__(self, runner: Runner, original: Evidence, on_phase: Callable[[str], None]) -> None:
        self.runner, self.original, self.on_phase = runner, original, on_phase
        self.was_interrupted = original.trace.stopped == "interrupt"
        self._edits: dict[Evidence, Sequence[Edit]] = {original: ()}
        self._repeats: dict[Evidence, list[Trace]] = {}

    def patched(self, edits: Sequence[Edit], before: Evidence) -> Evidence:
        trace = self.noting_interrupt(self.runner.patched(edits, before.trace))
        after = Evidence(trace, before.workspace, before)
        self._edits[after] = edits
        return after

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

"""Runs patched programs, and decides whether one does what the healed program did."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property

from devfix.diagnosis.symptoms import Evidence, Key, Symptom
from devfix.findings.model import Fix
from devfix.plan import catalog
from devfix.source.text import Edit
from devfix.trace.model import Trace
from devfix.trace.records import MISSING_GPU, QUIT, DeviceError, Fingerprint, Machine, Milestone, Span
from devfix.verify import host_results, results
from devfix.verify.judge import Comparison, at, failure_of
from devfix.verify.runner import Runner
from devfix.verify.verdict import Verdict, refuted, unchecked

INTERRUPTED = "the run was interrupted"
_FULL_NODE = 8
_UP_TO: dict[Milestone, str] = {
    "training": "training starts",
    "generator": "the generator is used",
    "unfilled": "the original's weights have no values",
}


class _Interrupted(Exception):
    """Ctrl-C stopped one of the further runs that a verdict needed."""


class Verifier:
    def __init__(self, runner: Runner, original: Evidence, on_phase: Callable[[str], None]) -> None:
        self.was_interrupted = original.trace.stopped == "interrupt"
        self._runner, self._original, self._on_phase = runner, original, on_phase
        self._edits: dict[Evidence, Sequence[Edit]] = {original: ()}
        self._repeats: dict[Evidence, list[Trace]] = {}

    @property
    def runs(self) -> int:
        return self._runner.runs

    def run(self, before: Evidence, fixes: Sequence[Fix], known: Collection[Key] = ()) -> Comparison:
        edits = [edit for fix in fixes for edit in fix.edits]
        self._on_phase(f"verifying {len(fixes)} fix{'es' * (len(fixes) != 1)}")
        after = Evidence(self._runner.patched(edits, before.trace), before.workspace, before)
        self._edits[after] = edits
        self.was_interrupted |= after.trace.stopped == "interrupt"
        run = Comparison(before, after, edits, known)
        # With the first run's data in a cache, the program may never get to the code that was fixed.
        if self._runner.shares_data and run.skips_a_cause() and not self.was_interrupted:
            self._runner.stop_sharing_data()
            return self.run(before, fixes, known)
        return run

    def verdict(
        self,
        run: Comparison,
        rules: Iterable[str],
        symptoms: Iterable[Symptom],
        *,
        elsewhere: Verdict | None = None,
    ) -> Verdict:
        """For a run that got past the mismatches. `rules` are those of the fixes that `run.before` lacks.

        With a verdict on `elsewhere`, no other machine is tried.
        """
        symptoms = list(symptoms)
        if objection := run.objection_to_changes(symptoms):
            return objection
        changes = {change for rule in rules if (change := catalog.changes(rule))}
        try:
            agreement = self._agreement(run, changes)
            if agreement.difference:
                return refuted(_differs(agreement.difference))
            if any(each.mismatch.kind in MISSING_GPU for each in symptoms):
                elsewhere = self._with_more_gpus(run)
            elsewhere = elsewhere or self._without_gpu(run.edits)
        except _Interrupted:
            self.was_interrupted = True
            return unchecked(INTERRUPTED)
        if not elsewhere.holds:
            return elsewhere
        compared = (
            f"{_same_results(agreement, changes, run.before.trace)}, the same layout, {elsewhere.reason}"
        )
        return Verdict("verified", compared)

    def needs_gpu(self, fixes: Sequence[Fix]) -> str:
        """How the program, with these fixes, fails for lack of a GPU. Empty if it does not."""
        try:
            trace = self._original_without_gpu
        except _Interrupted:
            return ""
        if fixes and not (trace.succeeded or trace.stopped or trace.lacks_gpu):
            trace = self._runner.on_other_machine([edit for fix in fixes for edit in fix.edits], 0)
        if place := _quits_at(trace):
            return f"ends{at(place)} without doing its work"
        return failure_of(trace) if trace.lacks_gpu and not trace.succeeded else ""

    def _passes_without_gpu(self, edits: Sequence[Edit]) -> Verdict:
        self._on_phase("verifying with no GPU")
        trace = self._runner.on_other_machine(edits, 0)
        if trace.stopped == "waiting" == self._original_without_gpu.stopped:
            return Verdict("verified", "and gets as far with no GPU")
        if trace.stopped:
            self.was_interrupted |= trace.stopped == "interrupt"
            return unchecked("the run with no GPU was stopped")
        if not trace.succeeded:
            return refuted(f"with no GPU the patched program {failure_of(trace)}")
        if place := _quits_at(trace):
            return refuted(f"with no GPU the patched program ends{at(place)} without doing its work")
        return Verdict("verified", "and passes with no GPU")

    def _agreement(self, run: Comparison, changes: Collection[Milestone]) -> results.Agreement:
        """A difference counts only where each of the two programs agrees with itself."""
        before, after = self._results_of(run.before), run.after.trace
        agreement = results.compare(before, after, changes)
        if agreement.difference is None:
            return agreement
        noisy = results.left_to_chance(before, self._repeated(run.before, 1, before))
        agreement = results.compare(before, after, changes, noisy)
        if agreement.difference is None or not noisy:
            return agreement
        noisy = results.left_to_chance(before, self._repeated(run.before, 2, before))
        noisy |= results.left_to_chance(after, self._repeated(run.after, 2, before))
        return results.compare(before, after, changes, noisy)

    def _results_of(self, evidence: Evidence) -> Trace:
        return evidence.trace

    def _repeated(self, evidence: Evidence, count: int, like: Trace) -> list[Trace]:
        repeats = self._repeats.setdefault(evidence, [])
        while len(repeats) < count:
            self._on_phase("running again, to tell chance from change")
            repeats.append(_unless_interrupted(self._runner.patched(self._edits[evidence], like)))
        return repeats

    def _without_gpu(self, edits: Sequence[Edit]) -> Verdict:
        original = self._original_without_gpu
        if original.stopped == "waiting":
            return self._passes_without_gpu(edits)
        if original.stopped:
            return Verdict("verified", "and was too slow to try with no GPU")
        if (original.all(DeviceError) or original.is_made_up) and not original.lacks_gpu:
            return Verdict("verified", "and was not tried with no GPU, where the original fails too")
        if not original.succeeded or _quits_at(original):
            return Verdict("verified", "and needs a GPU as before")
        return self._passes_without_gpu(edits)

    def _with_more_gpus(self, run: Comparison) -> Verdict:
        """Where the GPU that was missing is there, the program must still use it."""
        gpus, original = self._original_with_more_gpus
        self._on_phase("verifying with the GPU that was missing")
        after = _unless_interrupted(self._runner.on_other_machine(run.edits, gpus))
        if original.trace.stopped or after.stopped:
            return unchecked("the run with the missing GPU was stopped")
        there = Comparison(original, Evidence(after, original.workspace), run.edits)
        if objection := there.objection_to_all():
            return Verdict(objection.status, f"with the missing GPU {objection.reason}")
        if any(each.is_of_operator for each in original.keys):
            return Verdict("verified", "and does no worse with that GPU, where the original has a mismatch")
        if after.succeeded and not original.trace.succeeded:
            return Verdict("verified", "and passes with that GPU, where the original fails too")
        # Another fix may be meant to take work off the GPU, and then does so on this machine too.
        here = set(Comparison(self._original, run.after, run.edits).lines_off_gpu())
        if span := next((each for each in there.lines_off_gpu() if each not in here), None):
            return refuted(f"with the missing GPU the line{at(span)} no longer uses it")
        has_none = not any(each.gpus for each in run.after.trace.all(Machine))
        if has_none and (
            objection := host_results.objection(self._runner, run.edits, after, run.after.trace)
        ):
            return objection
        return Verdict("verified", "and still uses that GPU where there is one")

    @cached_property
    def _original_with_more_gpus(self) -> tuple[int, Evidence]:
        self._on_phase("trying with the GPU that is missing")
        present = max((each.gpus for each in self._original.trace.all(Machine)), default=0)
        for gpus in (present + 1, max(present + 1, _FULL_NODE)):
            trace = _unless_interrupted(self._runner.on_other_machine((), gpus))
            if not trace.lacks_gpu:
                break
        return gpus, Evidence(trace, self._original.workspace)

    @cached_property
    def _original_without_gpu(self) -> Trace:
        self._on_phase("trying with no GPU")
        return _unless_interrupted(self._runner.on_other_machine((), 0))


def at_the_end(verdict: Verdict, final: Trace) -> Verdict:
    """`final` is the run with every fix in place, which may get further than the one behind the verdict."""
    if not verdict.holds or final.succeeded or final.stopped:
        return verdict
    return Verdict("still-fails", f"{verdict.reason}; the program still {failure_of(final)}")


def _quits_at(trace: Trace) -> Span | None:
    return next((each.frames[0].span for each in trace.all(DeviceError) if each.op == QUIT), None)


def _unless_interrupted(trace: Trace) -> Trace:
    if trace.stopped == "interrupt":
        raise _Interrupted
    return trace


def _differs(result: Fingerprint) -> str:
    if result.span is None:
        return f"`{result.label}` ends up with other values"
    later = f", by its run number {result.execution}" if result.execution > 1 else ""
    return f"the result{at(result.span)} changes{later}"


def _same_results(agreement: results.Agreement, changes: Collection[Milestone], before: Trace) -> str:
    if before.is_made_up:
        return "results not compared, since values were made up"
    if not agreement.places and agreement.is_partial and "unfilled" in changes:
        return "results not compared, since the original's weights have no values"
    if not agreement.places:
        return (
            "results not compared, since none was repeatable"
            if before.all(Fingerprint)
            else "no results to compare"
        )
    same = f"the same results at {agreement.places} place{'s' * (agreement.places != 1)}"
    if agreement.is_partial and any("failure" in each.milestones for each in before.all(Fingerprint)):
        return f"{same} up to the first test that failed"
    if agreement.is_partial:
        return (
            f"{same} until {next((_UP_TO[each] for each in sorted(changes)), 'rounding or chance sets in')}"
        )
    return same if before.succeeded else f"{same} up to where the original ends"

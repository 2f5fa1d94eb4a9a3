"""Runs the `--portable` rewrites twice: with GPUs, where nothing may change, and with none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from devfix.diagnosis.symptoms import Evidence
from devfix.findings.model import Fix, Status, Step
from devfix.trace.model import Trace
from devfix.trace.records import MISSING_GPU, Mismatch, Span, Visit
from devfix.verify import host_results
from devfix.verify.judge import Comparison, at, failure_of
from devfix.verify.runner import Runner
from devfix.verify.verdict import Verdict, refuted, unchecked
from devfix.verify.verifier import INTERRUPTED, Verifier, at_the_end

_MAX_RUNS = 16
_UNMOVED = Verdict("verified", "each tensor where it was")


@dataclass(frozen=True)
class Outcome:
    verdicts: dict[Fix, Verdict]
    with_gpus: Evidence
    """The run with each rewrite that holds."""
    failure: str = ""
    """Why the run with no GPU did not pass."""
    failed_at: tuple[Step, ...] = ()
    """Where that was for lack of a GPU."""
    visits: tuple[Visit, ...] = ()
    """Of the run with no GPU."""

    @property
    def faults(self) -> int:
        return len(self.failed_at) + sum(each.status == "refuted" for each in self.verdicts.values())


class BothMachines:
    def __init__(self, verifier: Verifier, runner: Runner, on_phase: Callable[[str], None]) -> None:
        self._verifier, self._runner, self._on_phase = verifier, runner, on_phase

    def verify(self, before: Evidence, others: Sequence[Fix], rewrites: Sequence[Fix]) -> Outcome:
        """`before` is the run with the `others` in place."""
        verdicts, after = self._with_gpus(before, others, rewrites)
        if self._verifier.was_interrupted:
            return Outcome(dict.fromkeys(rewrites, unchecked(INTERRUPTED)), before, INTERRUPTED)
        held = [each for each in rewrites if verdicts[each].holds]
        trace = self._without_gpu([*others, *held])
        if trace.stopped == "interrupt":
            return Outcome(dict.fromkeys(rewrites, unchecked(INTERRUPTED)), before, INTERRUPTED)
        failed_at = _failures(trace, after)
        if trace.stopped:
            failure, ending = (
                "the run with no GPU took too long, and was stopped",
                "and was too slow to try with no GPU",
            )
        elif trace.succeeded and not failed_at:
            failure, ending = "", "and passes with no GPU"
            edits = [edit for fix in (*others, *held) for edit in fix.edits]
            if held and (objection := host_results.objection(self._runner, edits, after.trace, trace)):
                return Outcome(verdicts | dict.fromkeys(held, objection), before)
        else:
            how = (
                f"fails{at(next(iter(failed_at)))} for lack of one" if trace.succeeded else failure_of(trace)
            )
            failure, ending = f"with no GPU the program {how}", f"but with no GPU it {how}"
            if held and _passes(self._without_gpu(others)):
                broken = refuted(f"with no GPU the program passed, and now {how}")
                return Outcome(verdicts | dict.fromkeys(held, broken), before)
        fails_anyway = not (after.trace.succeeded or after.trace.stopped)
        for fix in held:
            if fails_anyway and not failed_at:
                verdicts[fix] = at_the_end(verdicts[fix], after.trace)
            else:
                status: Status = "still-fails" if failure and not trace.stopped else "verified"
                verdicts[fix] = Verdict(status, f"{verdicts[fix].reason}, {ending}")
        steps = (
            Step(before.workspace.location(span), f"with no GPU this fails with {error}")
            for span, error in failed_at.items()
        )
        return Outcome(verdicts, after, failure, tuple(steps), tuple(trace.all(Visit)))

    def _with_gpus(
        self, before: Evidence, others: Sequence[Fix], rewrites: Sequence[Fix]
    ) -> tuple[dict[Fix, Verdict], Evidence]:
        """With a GPU no rewrite needs another, so halving finds the files that are at fault."""
        verdicts: dict[Fix, Verdict] = {}
        pending, held, after = [list(rewrites)] if rewrites else [], list(others), before
        for _ in range(_MAX_RUNS):
            if not pending or self._verifier.was_interrupted:
                break
            batch = pending.pop()
            run = self._verifier.run(before, [*held, *batch])
            verdict = (
                run.objection_to_all()
                or _moved(run)
                or self._verifier.verdict(run, (), (), elsewhere=_UNMOVED)
            )
            if verdict.status == "refuted" and len(batch) > 1:
                pending += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
                continue
            verdicts |= dict.fromkeys(batch, verdict)
            if verdict.holds:
                held, after = [*held, *batch], run.after
        untried = unchecked(f"{_MAX_RUNS} runs were not enough; apply the others and run again")
        return dict.fromkeys(rewrites, untried) | verdicts, after

    def _without_gpu(self, fixes: Sequence[Fix]) -> Trace:
        self._on_phase("verifying with no GPU")
        return self._runner.on_other_machine([edit for fix in fixes for edit in fix.edits], 0)


def _moved(run: Comparison) -> Verdict | None:
    line = run.line_on_other_gpus()
    return refuted(f"the tensors at {line[0]}:{line[1]} are no longer where they were") if line else None


def _passes(trace: Trace) -> bool:
    return trace.succeeded and not _refusals(trace)


def _refusals(trace: Trace) -> dict[Span, str]:
    """The run gets past these only because it is healed."""
    refused = (each for each in trace.all(Mismatch) if each.kind in MISSING_GPU and each.action != "guarded")
    return {each.frames[0].span: each.error.partition("\n")[0] for each in refused if each.frames}


def _failures(trace: Trace, with_gpus: Evidence) -> dict[Span, str]:
    found, crash = _refusals(trace), trace.crash
    if crash and crash.frames and not trace.succeeded and not found and with_gpus.trace.succeeded:
        return {crash.frames[0].span: crash.error}
    return found

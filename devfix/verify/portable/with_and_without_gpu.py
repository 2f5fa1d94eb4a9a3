"""Runs the `--portable` rewrites twice: with GPUs, where nothing may change, and with none."""

from collections.abc import Sequence
from dataclasses import dataclass

from devfix.diagnosis.symptoms import Evidence
from devfix.findings.model import Fix, Status, Step, edits_of
from devfix.trace.model import Trace
from devfix.trace.records import MISSING_GPU, Mismatch, Span, Visit
from devfix.verify.checks import cpu_results, no_new_failure
from devfix.verify.phrases import INTERRUPTED, at, failure_of
from devfix.verify.running.runs import Interrupted, Runs
from devfix.verify.verdict import Verdict, at_the_end, refuted, unchecked
from devfix.verify.verifier import REWRITE_CHECKS, Verifier

_MAX_RUNS = 16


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


def verify_rewrites(
    verifier: Verifier, before: Evidence, others: Sequence[Fix], rewrites: Sequence[Fix]
) -> Outcome:
    """`before` is the run with the `others` in place."""
    try:
        return _verify(verifier, before, others, rewrites)
    except Interrupted:
        return Outcome(dict.fromkeys(rewrites, unchecked(INTERRUPTED)), before, INTERRUPTED)


def _verify(verifier: Verifier, before: Evidence, others: Sequence[Fix], rewrites: Sequence[Fix]) -> Outcome:
    verdicts, after = _with_gpus(verifier, before, others, rewrites)
    if verifier.runs.was_interrupted:
        raise Interrupted
    held = [each for each in rewrites if verdicts[each].holds]
    trace = _without_gpu(verifier.runs, [*others, *held])
    if trace.stopped == "interrupt":
        raise Interrupted
    failed_at = _failures(trace, after)
    if trace.stopped:
        failure, ending = (
            "the run with no GPU took too long, and was stopped",
            "and was too slow to try with no GPU",
        )
    elif trace.succeeded and not failed_at:
        failure, ending = "", "and passes with no GPU"
        edits = edits_of([*others, *held])
        if held and (objection := cpu_results.check(verifier.runs, edits, after.trace, trace).objection):
            return Outcome(verdicts | dict.fromkeys(held, objection), before)
    else:
        how = f"fails{at(next(iter(failed_at)))} for lack of one" if trace.succeeded else failure_of(trace)
        failure, ending = f"with no GPU the program {how}", f"but with no GPU it {how}"
        if held and _passes(_without_gpu(verifier.runs, others)):
            broken = refuted(f"with no GPU the program passed, and now {how}")
            return Outcome(verdicts | dict.fromkeys(held, broken), before)
    fails_anyway = not (after.trace.succeeded or after.trace.stopped)
    for fix in held:
        if fails_anyway and not failed_at:
            verdicts[fix] = at_the_end(verdicts[fix], after.trace)
        else:
            status: Status = "still-fails" if failure and not trace.stopped else "verified"
            verdicts[fix] = Verdict(status, f"{verdicts[fix].reason}, {ending}", verdicts[fix].checks)
    steps = (
        Step(before.workspace.location(span), f"with no GPU this fails with {error}")
        for span, error in failed_at.items()
    )
    return Outcome(verdicts, after, failure, tuple(steps), tuple(trace.all(Visit)))


def _with_gpus(
    verifier: Verifier, before: Evidence, others: Sequence[Fix], rewrites: Sequence[Fix]
) -> tuple[dict[Fix, Verdict], Evidence]:
    """With a GPU no rewrite needs another, so halving finds the files that are at fault."""
    verdicts: dict[Fix, Verdict] = {}
    pending, held, after = [list(rewrites)] if rewrites else [], list(others), before
    for _ in range(_MAX_RUNS):
        if not pending or verifier.runs.was_interrupted:
            break
        batch = pending.pop()
        run = verifier.run(before, [*held, *batch])
        verdict = no_new_failure.check(run).objection or verifier.verdict(run, REWRITE_CHECKS)
        if verdict.status == "refuted" and len(batch) > 1:
            pending += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
            continue
        verdicts |= dict.fromkeys(batch, verdict)
        if verdict.holds:
            held, after = [*held, *batch], run.after
    untried = unchecked(f"{_MAX_RUNS} runs were not enough; apply the others and run again")
    return dict.fromkeys(rewrites, untried) | verdicts, after


def _without_gpu(runs: Runs, fixes: Sequence[Fix]) -> Trace:
    runs.on_phase("verifying with no GPU")
    return runs.runner.on_other_machine(edits_of(fixes), 0)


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

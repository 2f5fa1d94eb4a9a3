"""The patched program computes what the healed one did."""

from collections.abc import Collection

from devfix.plan import catalog
from devfix.trace.model import Trace
from devfix.trace.records import Executions, Fingerprint, Milestone
from devfix.verify import results
from devfix.verify.checks.check import Check, Trial, failed, named, passed, skipped
from devfix.verify.comparison import Comparison
from devfix.verify.phrases import at
from devfix.verify.running.runs import Runs

_UP_TO: dict[Milestone, str] = {
    "training": "training starts",
    "generator": "the generator is used",
    "unfilled": "the original's weights have no values",
}


@named("same-results")
def check(trial: Trial) -> Check:
    changes = {change for rule in trial.rules if (change := catalog.changes(rule))}
    agreement = _agreement(trial.run, trial.runs, changes)
    if agreement.difference:
        return failed(_differs(agreement.difference))
    note = _compared(agreement, changes, trial.run.before.trace)
    return passed(note) if agreement.places else skipped(note)


def _agreement(run: Comparison, runs: Runs, changes: Collection[Milestone]) -> results.Agreement:
    """A difference counts only where each of the two programs agrees with itself."""
    before, after = run.before.trace, run.after.trace
    if runs.runner.is_lifted and run.before is not runs.original:
        before = _with_other_tests(before, runs.original.trace)
    agreement = results.compare(before, after, changes)
    if agreement.difference is None:
        return agreement
    noisy = results.left_to_chance(before, runs.repeated(run.before, 1, before))
    agreement = results.compare(before, after, changes, noisy)
    if agreement.difference is None or not noisy:
        return agreement
    noisy = results.left_to_chance(before, runs.repeated(run.before, 2, before))
    noisy |= results.left_to_chance(after, runs.repeated(run.after, 2, before))
    return results.compare(before, after, changes, noisy)


def _with_other_tests(trace: Trace, original: Trace) -> Trace:
    """A test that a run left out reaches none of its edits, so its results are those of the original."""
    ran = {each.worker for each in trace.all(Fingerprint)}
    others = (
        each for each in original if isinstance(each, Fingerprint | Executions) and each.worker not in ran
    )
    return Trace([*trace, *others])


def _differs(result: Fingerprint) -> str:
    if result.span is None:
        return f"`{result.label}` ends up with other values"
    later = f", by its run number {result.execution}" if result.execution > 1 else ""
    return f"the result{at(result.span)} changes{later}"


def _compared(agreement: results.Agreement, changes: Collection[Milestone], before: Trace) -> str:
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
        until = next((_UP_TO[each] for each in sorted(changes)), "")
        return f"{same} until {until}" if until else f"{same} in the first part of the run"
    return same if before.succeeded else f"{same} up to where the original ends"

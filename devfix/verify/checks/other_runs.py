"""No other run that reaches the fix gets worse. Such a run can refute a fix, and never makes one safe."""

import re

from devfix.plan import catalog
from devfix.verify.checks import gradients, layout, no_new_failure, same_results, writes
from devfix.verify.checks.check import Check, Trial, does_not_apply, named, passed
from devfix.verify.comparison import Comparison
from devfix.verify.running.runs import Interrupted, Runs

_FAILS_TO_LOAD = re.compile(r"state[_ ]dict")


@named("other-runs")
def check(trial: Trial) -> Check:
    others, edits = trial.others, trial.run.edits
    if others is None:
        return does_not_apply()
    several = others.beside(trial.runs, edits)
    earlier = others.with_edits(several, trial.runs.edits_in(trial.run.before))
    compared = 0
    for runs, before, after in zip(several, earlier, others.with_edits(several, edits), strict=True):
        if trial.runs.was_interrupted:
            raise Interrupted
        if before.trace is not after.trace and not (runs.is_chosen and after.trace.stopped):
            try:
                result = _compare(trial, runs, Comparison(before, after, edits, runs.original.keys))
            finally:
                others.share_interrupt()
            if result.objection:
                return Check(result.status, f"with `{runs.command.text}`, {result.note}")
            compared += 1
    return (
        passed(f"no worse in {compared} other run{'s' * (compared != 1)}") if compared else does_not_apply()
    )


def _compare(trial: Trial, runs: Runs, run: Comparison) -> Check:
    result = no_new_failure.check(run)
    if (
        result.objection
        and trial.others
        and runs.runner.files_by_edits
        and _changes_what_is_saved(trial, run)
    ):
        # It is meant to, so the original's checkpoint no longer loads. Results then differ from the start.
        return no_new_failure.check(
            Comparison(run.before, trial.others.renew_files(runs, run.edits), run.edits, run.known)
        )
    there = Trial(run, runs, trial.rules, [*trial.symptoms, *run.before.symptoms])
    for each in (gradients, writes, layout, same_results):
        if not result.objection:
            result = each.check(there)
    return result


def _changes_what_is_saved(trial: Trial, run: Comparison) -> bool:
    crash = run.after.trace.crash
    is_unsafe = any(catalog.modules()[rule].SAFETY == "unsafe" for rule in trial.rules)
    return bool(is_unsafe and crash and _FAILS_TO_LOAD.search(crash.error))

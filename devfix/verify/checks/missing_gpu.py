"""After a fix for a missing GPU, the program still uses that GPU where there is one."""

import dataclasses
from collections.abc import Iterator

from devfix.common.device_names import is_gpu
from devfix.diagnosis.symptoms import Evidence, span_of
from devfix.trace.model import Trace
from devfix.trace.records import Machine, Span, Visit
from devfix.verify.checks import cpu_results, no_new_failure
from devfix.verify.checks.check import Check, Trial, does_not_apply, failed, named, passed, undecided
from devfix.verify.comparison import Comparison, Line, first_line, lines_in
from devfix.verify.phrases import at


@named("missing-gpu")
def check(trial: Trial) -> Check:
    if not trial.fixes_missing_gpu:
        return does_not_apply()
    run, runs = trial.run, trial.runs
    gpus, original = runs.original_with_more_gpus
    runs.on_phase("verifying with the GPU that was missing")
    after = runs.on_other_machine(run.edits, gpus)
    if original.trace.stopped or after.stopped:
        return undecided("the run with the missing GPU was stopped")
    there = Comparison(original, Evidence(after, original.workspace), run.edits)
    if (whole := no_new_failure.check(there)).objection:
        return dataclasses.replace(whole, note=f"with the missing GPU {whole.note}")
    if any(each.is_of_operator for each in original.keys):
        return passed("does no worse with that GPU, where the original has a mismatch")
    if after.succeeded and not original.trace.succeeded:
        return passed("passes with that GPU, where the original fails too")
    # Another fix may be meant to take work off the GPU, and then does so on this machine too.
    here = set(_lines_off_gpu(runs.original.trace, run.after.trace))
    if span := next((each for each in _lines_off_gpu(original.trace, after) if each not in here), None):
        return failed(f"with the missing GPU the line{at(span)} no longer uses it")
    has_none = not any(each.gpus for each in run.after.trace.all(Machine))
    if has_none and (on_cpu := cpu_results.check(runs, run.edits, after, run.after.trace)).objection:
        return on_cpu
    return passed("still uses that GPU where there is one")


def _lines_off_gpu(before: Trace, after: Trace) -> Iterator[Span]:
    """Those that worked on a GPU, and no longer do. A checkpoint may be read through the CPU."""
    loads = {
        line for each in before.placements.values() if each.kind == "load" for line in lines_in(span_of(each))
    }
    now: dict[Line, set[str]] = {}
    for visit in after.all(Visit):
        for line in lines_in(visit.span):
            now.setdefault(line, set()).add(visit.device)
    for visit in before.all(Visit):
        line = first_line(visit.span)
        if is_gpu(visit.device) and line not in loads and visit.device not in now.get(line, {visit.device}):
            yield visit.span

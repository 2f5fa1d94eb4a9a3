"""If the original passes with no GPU, the patched program does too."""

from devfix.trace.model import Trace
from devfix.trace.records import DeviceError
from devfix.verify.checks.check import Check, Trial, does_not_apply, failed, named, passed, skipped, undecided
from devfix.verify.phrases import at, failure_of
from devfix.verify.running.quitting import quits_at


@named("no-gpu")
def check(trial: Trial) -> Check:
    runs = trial.runs
    if trial.fixes_missing_gpu or runs.runner.is_lifted:
        return does_not_apply()
    original = runs.original_without_gpu
    if original.stopped != "waiting" and (reason := _why_not_tried(original)):
        return skipped(reason)
    runs.on_phase("verifying with no GPU")
    trace = runs.noting_interrupt(runs.runner.on_other_machine(trial.run.edits, 0))
    if trace.stopped == "waiting" == original.stopped:
        return passed("gets as far with no GPU")
    if trace.stopped:
        return undecided("the run with no GPU was stopped")
    if not trace.succeeded:
        return failed(f"with no GPU the patched program {failure_of(trace)}")
    if place := quits_at(trace):
        return failed(f"with no GPU the patched program ends{at(place)} without doing its work")
    return passed("passes with no GPU")


def _why_not_tried(original: Trace) -> str:
    if original.stopped:
        return "the original is too slow with no GPU"
    if (original.all(DeviceError) or original.is_made_up) and not original.lacks_gpu:
        return "the original fails with no GPU too"
    return "the original needs a GPU" if not original.succeeded or quits_at(original) else ""

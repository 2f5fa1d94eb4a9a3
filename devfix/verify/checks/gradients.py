"""Each parameter that was trained still is."""

from devfix.trace.model import Trace
from devfix.trace.records import Gradients
from devfix.verify.checks.check import Check, Trial, does_not_apply, failed, named, passed
from devfix.verify.comparison import Line, first_line


@named("gradients")
def check(trial: Trial) -> Check:
    run = trial.run
    before, after = _gradients(run.before.trace), _gradients(run.after.trace)
    for (path, line), count in before.items():
        if (path, line) not in after and not run.after.trace.succeeded:
            continue
        # A patch by hand may move the backward pass to another line.
        moved = (each for place, each in after.items() if place not in before and (path, line) in run.edited)
        if after.get((path, line), max(moved, default=0)) < count:
            return failed(f"a parameter loses its gradient at {path}:{line}")
    return passed() if before else does_not_apply()


def _gradients(trace: Trace) -> dict[Line, int]:
    """The most that any pass had, since layers may be dropped at random."""
    return {
        first_line(each.span): each.count
        for each in sorted(trace.all(Gradients), key=lambda each: each.count)
    }

"""The patched program has no new mismatch, and gets at least as far."""

from devfix.trace.model import Trace
from devfix.trace.records import Crash
from devfix.verify.checks.check import Check, failed, named, passed, undecided
from devfix.verify.comparison import Comparison, crash_sites, site_of
from devfix.verify.phrases import INTERRUPTED, at, failure_of


@named("no-new-failure")
def check(run: Comparison) -> Check:
    if run.after.trace.stopped == "interrupt":
        return undecided(INTERRUPTED)
    if run.after.trace.stopped and not run.before.trace.stopped:
        return undecided("the patched program ran out of time")
    for key in sorted(run.new_mismatches(), key=repr):
        return failed(f"it causes a new mismatch{at(key.span)}")
    if not _got_as_far(run):
        # In a test suite, the failures that were there before are no reason.
        known = crash_sites(run.before.trace)
        new = (each for each in run.after.trace if not (isinstance(each, Crash) and site_of(each) in known))
        news = Trace(new)
        return failed(f"the patched program {failure_of(news if news.crash else run.after.trace)}")
    return passed()


def _got_as_far(run: Comparison) -> bool:
    before, after = run.before.trace, run.after.trace
    if after.succeeded or (before.stopped and after.stopped):
        return True
    if before.succeeded or before.stopped or not run.reached_before - run.edited <= run.reached_after:
        return False
    died, dies = crash_sites(before), crash_sites(after)
    return died == dies or not any(
        line in run.reached_before or line in run.edited for _, line in dies - died
    )

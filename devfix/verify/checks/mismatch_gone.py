"""The mismatches that one fix should end are gone, and not because their lines no longer run."""

from collections.abc import Collection, Sequence

from devfix.diagnosis.symptoms import Key
from devfix.source.text import Edit
from devfix.verify.checks.check import Check, failed, named, passed, undecided
from devfix.verify.comparison import Comparison, lines_in, place_of
from devfix.verify.phrases import at


@named("mismatch-gone")
def check(run: Comparison, keys: Collection[Key], edits: Sequence[Edit]) -> Check:
    unknown = {place_of(key) for key in run.after.keys - run.known}
    for key in keys:
        if key in run.after.keys or place_of(key) in unknown:
            return failed(f"the mismatch{at(key.span)} remains")
    for key in (each for each in keys if each.is_of_operator):
        # A few failures, such as that of an optimizer's constructor, are on a line with no torch call.
        is_traceable = bool(lines_in(key.span) & run.reached_before)
        if not (lines_in(key.span) if is_traceable else run.lines_of(edits)) & run.reached_after:
            return undecided(f"the line{at(key.span)} did not run again")
    return passed()

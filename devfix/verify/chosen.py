"""Verifies the fixes that the user chose, which may be fewer than the search accepted, or edited."""

from collections.abc import Collection, Sequence

from devfix.findings.model import Fix
from devfix.verify.portable.with_and_without_gpu import verify_rewrites
from devfix.verify.search.search import Search
from devfix.verify.verdict import Verification


def verify_chosen(search: Search, fixes: Sequence[Fix], comments: Collection[Fix]) -> Verification:
    """`comments` are those of the fixes that only silence a finding."""
    others = [each for each in fixes if not each.places]
    verdicts, after = search.verify(others, comments)
    if not search.options.portable:
        return Verification(tuple(verdicts), after.trace.succeeded and not search.runs.runner.suite.objection)
    outcome = verify_rewrites(search.verifier, after, others, [each for each in fixes if each.places])
    by_fix = dict(zip(others, verdicts, strict=True)) | outcome.verdicts
    passes = outcome.with_gpus.trace.succeeded and not outcome.failure
    return Verification(tuple(by_fix[each] for each in fixes), passes)

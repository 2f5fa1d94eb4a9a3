"""Verifies the fixes that are to be written, which may be fewer than the search accepted, or edited."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from devfix.diagnosis.symptoms import Evidence
from devfix.findings.model import Fix, Report, edits_of
from devfix.verify.portable.with_and_without_gpu import verify_rewrites
from devfix.verify.reporting.explored import asked_failure
from devfix.verify.search.search import Search
from devfix.verify.verdict import Verdict, Verification, marked


def as_written(report: Report, search: Search) -> Report:
    """The search ran its fixes together. If only some are to be written, those must hold without the rest."""
    ran = {
        *edits_of(search.fixes),
        *edits_of(each.fix for each in report.findings if each.fix and each.fix.holds),
    }
    while (fixes := list(dict.fromkeys(report.to_write.values()))) and set(edits_of(fixes)) != ran:
        ran = set(edits_of(fixes))
        verification, run = _verified(search, fixes, ())
        verdicts = [
            search.as_far_as_it_gets(*each, run) for each in zip(fixes, verification.verdicts, strict=True)
        ]
        judged = {fix: _on_its_own(fix, verdict) for fix, verdict in zip(fixes, verdicts, strict=True)}
        findings = (
            replace(each, fix=each.fix and judged.get(each.fix, each.fix)) for each in report.findings
        )
        passes = report.run.passes_when_fixed and all(each.holds for each in verdicts)
        report = replace(report, findings=tuple(findings), run=replace(report.run, passes_when_fixed=passes))
    return report


def _on_its_own(fix: Fix, verdict: Verdict) -> Fix:
    if verdict.holds:
        return fix if fix.not_run else marked(fix, verdict)
    reason = f"without the fixes that are not written, {verdict.reason}"
    return marked(replace(fix, not_run=()), Verdict("unchecked", reason, verdict.checks))


def verify_chosen(search: Search, fixes: Sequence[Fix], comments: Collection[Fix]) -> Verification:
    """`comments` are those of the fixes that only silence a finding."""
    return _verified(search, fixes, comments)[0]


def _verified(
    search: Search, fixes: Sequence[Fix], comments: Collection[Fix]
) -> tuple[Verification, Evidence]:
    others = [each for each in fixes if not each.places]
    verdicts, after = search.verify(others, comments)
    also_pass = not asked_failure(search.verifier.others, edits_of(others))
    if not search.options.portable:
        passes = after.trace.succeeded and also_pass and not search.runs.runner.suite.objection
        return Verification(tuple(verdicts), passes), after
    outcome = verify_rewrites(search.verifier, after, others, [each for each in fixes if each.places])
    by_fix = dict(zip(others, verdicts, strict=True)) | outcome.verdicts
    passes = outcome.with_gpus.trace.succeeded and also_pass and not outcome.failure
    return Verification(tuple(by_fix[each] for each in fixes), passes), after

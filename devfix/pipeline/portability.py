"""Verifies the `--portable` rewrites: on the traced devices, then with no GPU."""

from collections.abc import Callable, Sequence

from devfix.diagnosis.portable import portable_findings
from devfix.findings.model import Edit, Finding, Fix
from devfix.pipeline.judge import failure_of
from devfix.pipeline.options import Options
from devfix.pipeline.search import Search, composes, with_verdict
from devfix.pipeline.selection import is_wanted
from devfix.trace.model import Trace


def verified_portable(
    search: Search, options: Options, run_without_gpu: Callable[[Sequence[Edit]], Trace]
) -> list[Finding]:
    evidence = search.current
    fixes: list[Fix] = [attempt.fix for attempt in search.accepted]
    findings = []
    for finding in portable_findings(evidence):
        if (
            is_wanted(evidence, options, finding)
            and finding.fix
            and composes(evidence, [*fixes, finding.fix])
        ):
            findings.append(finding)
            fixes.append(finding.fix)
    if not findings:
        return []
    objection = search.compare(evidence, fixes).objection_to_all()
    reason = objection.reason if objection else ""
    if not reason:
        on_host = run_without_gpu([edit for fix in fixes for edit in fix.edits])
        reason = "" if on_host.succeeded else f"with no GPU the patched program {failure_of(on_host)}"
    return [with_verdict(finding, reason) for finding in findings]

"""Verifies the `--portable` rewrites: on the traced devices, then with no GPU."""

from devfix.diagnosis.portable import portable_findings
from devfix.findings.model import Finding, Fix
from devfix.pipeline.composing import composes
from devfix.pipeline.options import Options
from devfix.pipeline.search import Search
from devfix.pipeline.selection import is_wanted
from devfix.pipeline.verdict import with_verdict
from devfix.pipeline.verifier import Verifier


def verified_portable(search: Search, verifier: Verifier, options: Options) -> list[Finding]:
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
    run = verifier.run(evidence, fixes)
    verdict = run.objection_to_all() or verifier.verdict(run, (), (), must_pass_without_gpu=True)
    return [with_verdict(finding, verdict) for finding in findings]

"""Verifies the rewrites on top of the fixes that the search accepted, and reports both."""

import dataclasses
import functools
import glob

from devfix.findings.model import Finding, Report
from devfix.source.text import Source
from devfix.trace.model import Trace
from devfix.trace.records import Lifting
from devfix.verify.portable.rewrites import Rewrites
from devfix.verify.portable.with_and_without_gpu import verify_rewrites
from devfix.verify.reporting.assembly import assemble
from devfix.verify.search.search import Search


def portable_report(findings: list[Finding], search: Search, sources: dict[str, Source]) -> Report:
    search.runs.on_phase("searching the project")
    options, fixed = search.options, search.current
    # Under `--lift` the caller gets no edits, also if it is an example and no test.
    callers = (path for each in search.runs.original.trace.all(Lifting) for path in each.callers)
    options = dataclasses.replace(options, exclude=(*options.exclude, *map(glob.escape, callers)))
    verify = functools.partial(verify_rewrites, search.verifier, fixed, search.fixes)
    rewrites = Rewrites(fixed.trace, sources, options, search.fixes)
    outcome = verify(rewrites.fixes)
    if outcome.faults and options.unsafe:
        # The cause may be a name for the device that only the trace showed to be right, so plan without it.
        untraced = Rewrites(Trace(), sources, options, search.fixes)
        if untraced.fixes != rewrites.fixes and (second := verify(untraced.fixes)).faults <= outcome.faults:
            rewrites, outcome = untraced, second
    allowed = [each for each in rewrites.fixes if each.is_allowed(unsafe=options.unsafe)]
    if allowed != rewrites.fixes and not all(outcome.verdicts[each].holds for each in allowed):
        # A rewrite that is only shown must not cost the proved ones their verdict.
        alone = verify(allowed)
        outcome = dataclasses.replace(alone, verdicts=outcome.verdicts | alone.verdicts)
    findings = findings + rewrites.with_verdicts(outcome.verdicts.__getitem__, fixed.trace, outcome.failed_at)
    report = assemble(findings, search.runs.original, outcome.with_gpus, options, outcome.visits)
    run = dataclasses.replace(
        report.run,
        no_verdict=report.run.no_verdict or outcome.failure,
        passes_when_fixed=report.run.passes_when_fixed and not outcome.failure,
    )
    return rewrites.described(dataclasses.replace(report, run=run), source_only=False)

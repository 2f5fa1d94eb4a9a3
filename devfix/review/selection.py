"""From the fixes that were chosen to those that may be written, keyed by position in `Report.findings`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from devfix.findings.model import Fix, Report, Status
from devfix.report.applied import Applied


class Verification(Protocol):
    @property
    def failures(self) -> tuple[str, ...]: ...

    @property
    def passes(self) -> bool: ...


Verify = Callable[[Sequence[Fix]], Verification]


def select_verified(report: Report, verify: Verify) -> Applied:
    """What `--apply` writes."""
    offered = {at: finding.fix for at, finding in enumerate(report.findings) if finding.fix}
    held = confirm(report, report.to_write, verify)
    left = {at: _why_left(fix) for at, fix in offered.items() if not report.would_write(fix)}
    return replace(held, dropped=held.dropped | left)


def confirm(report: Report, chosen: Mapping[int, Fix], verify: Verify) -> Applied:
    """A selection that was not verified as a whole runs again, until all that is left of it holds."""
    kept, dropped = dict(sorted(chosen.items())), dict[int, str]()
    if report.run.source_only:
        unrun = {at: fix for at, fix in kept.items() if fix.not_run}
        others = dict.fromkeys(kept.keys() - unrun.keys(), "no program was given to run")
        return Applied(unrun, dropped=others)
    holding = {finding.fix for finding in report.findings if finding.fix and finding.fix.holds}
    passes = report.run.passes_when_fixed and set(kept.values()) == holding
    if kept and (passes or set(kept.values()) == set(report.to_write.values())):
        return Applied(kept, passes=passes)
    while kept:
        verdict = verify(list(kept.values()))
        failed = {at: failure for at, failure in zip(kept, verdict.failures, strict=True) if failure}
        if not failed:
            status: Status = "verified" if verdict.passes else "still-fails"
            held = {
                at: fix if fix.not_run else replace(fix, verdict=status, reason=fix.evidence)
                for at, fix in kept.items()
            }
            return Applied(held, dropped=dropped, passes=verdict.passes)
        dropped |= failed
        kept = {at: fix for at, fix in kept.items() if at not in failed}
    return Applied(dropped=dropped)


def _why_left(fix: Fix) -> str:
    if fix.is_harmful:
        return "its fix could break another path, so only -i writes it"
    return "its fix is unsafe, and needs --unsafe" if fix.holds else "its fix is not verified"

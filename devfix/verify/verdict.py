"""What is known of a fix."""

import dataclasses
from dataclasses import dataclass

from devfix.findings.model import Finding, Fix, Status


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str
    """Why it is refuted or unchecked. For a fix that holds, what was compared."""

    @property
    def holds(self) -> bool:
        return self.status in ("verified", "still-fails")


def refuted(reason: str) -> Verdict:
    return Verdict("refuted", reason)


def unchecked(reason: str) -> Verdict:
    return Verdict("unchecked", reason)


def hazard_of(fix: Fix) -> Verdict | None:
    if fix.hazard is None:
        return None
    at = fix.hazard.location
    return unchecked(f"it could break another path, at {at.path}:{at.line}: {fix.hazard.note}")


def with_verdict(finding: Finding, verdict: Verdict) -> Finding:
    """Each alternative that has a hazard says so too."""
    if finding.fix is None:
        return finding
    others = tuple(
        _judged(each, hazard) if (hazard := hazard_of(each)) else each for each in finding.alternatives
    )
    return dataclasses.replace(
        finding, fix=_judged(finding.fix, hazard_of(finding.fix) or verdict), alternatives=others
    )


def _judged(fix: Fix, verdict: Verdict) -> Fix:
    return dataclasses.replace(
        fix,
        verdict=verdict.status,
        verified=verdict.holds,
        unverified_because="" if verdict.holds else verdict.reason,
        evidence=verdict.reason if verdict.holds else "",
    )

"""What is known of a fix."""

import dataclasses
from dataclasses import dataclass

from devfix.findings.model import VERIFIED, Finding, Fix, Status
from devfix.trace.model import Trace
from devfix.verify.phrases import failure_of


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str
    """Why it is refuted or unchecked. For a fix that holds, what was compared."""

    @property
    def holds(self) -> bool:
        return self.status in VERIFIED


@dataclass(frozen=True)
class Verification:
    """Of the fixes that the user chose."""

    verdicts: tuple[Verdict, ...]
    passes: bool
    """The patched program ran to its end."""

    @property
    def failures(self) -> tuple[str, ...]:
        """For each fix, why it does not hold, or an empty string."""
        return tuple("" if each.holds else each.reason for each in self.verdicts)


def refuted(reason: str) -> Verdict:
    return Verdict("refuted", reason)


def unchecked(reason: str) -> Verdict:
    return Verdict("unchecked", reason)


def at_the_end(verdict: Verdict, final: Trace) -> Verdict:
    """`final` is the run with every fix in place, which may get further than the one behind the verdict."""
    if not verdict.holds or final.succeeded or final.stopped:
        return verdict
    return Verdict("still-fails", f"{verdict.reason}; the program still {failure_of(final)}")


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
        _marked(each, hazard) if (hazard := hazard_of(each)) else each for each in finding.alternatives
    )
    return dataclasses.replace(
        finding, fix=_marked(finding.fix, hazard_of(finding.fix) or verdict), alternatives=others
    )


def _marked(fix: Fix, verdict: Verdict) -> Fix:
    return dataclasses.replace(fix, verdict=verdict.status, reason=verdict.reason)

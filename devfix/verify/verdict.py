"""What is known of a fix."""

import dataclasses
from dataclasses import dataclass

from devfix.findings.model import VERIFIED, CheckResult, Finding, Fix, Status
from devfix.trace.model import Trace
from devfix.verify.phrases import failure_of


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str
    """Why it is refuted or unchecked. For a fix that holds, what was compared."""
    checks: tuple[CheckResult, ...] = ()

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
    return Verdict("still-fails", f"{verdict.reason}; the program still {failure_of(final)}", verdict.checks)


def harm_of(fix: Fix) -> Verdict | None:
    """No run can verify a fix that the source shows to do harm."""
    if not (fix.proof and fix.is_harmful):
        return None
    where = f", at {at.path}:{at.line}" if (at := fix.proof.location) else ""
    return unchecked(f"it could break another path{where}: {fix.proof.reason}")


def with_verdict(finding: Finding, verdict: Verdict) -> Finding:
    """Each harmful alternative says so too."""
    if finding.fix is None:
        return finding
    others = tuple(marked(each, harm) if (harm := harm_of(each)) else each for each in finding.alternatives)
    return dataclasses.replace(
        finding, fix=marked(finding.fix, harm_of(finding.fix) or verdict), alternatives=others
    )


def marked(fix: Fix, verdict: Verdict) -> Fix:
    return dataclasses.replace(fix, verdict=verdict.status, reason=verdict.reason, checks=verdict.checks)

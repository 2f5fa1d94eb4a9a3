"""The lines that say why a fix is safe or not, and what was checked. Each format shows the same ones."""

from collections.abc import Iterable, Iterator

from devfix.findings.model import CheckResult, Fix
from devfix.report.plain import line_label

_LEADS = {"proved": "safe", "unknown": "not proved", "harmful": "harmful"}


def why(fix: Fix) -> Iterator[str]:
    if fix.rule_safety == "unsafe":
        yield "unsafe: it may change what is trained or saved"
    yield from proof_of(fix)


def proof_of(fix: Fix) -> Iterator[str]:
    if (proof := fix.proof) and (proof.status != "proved" or fix.safety == "safe"):
        at = proof.location
        yield f"{_LEADS[proof.status]}: {proof.reason}" + (f" ({line_label(at.path, at.line)})" if at else "")


def why_unverified(fix: Fix) -> str:
    """Empty where `why` says it."""
    return "" if fix.holds or fix.is_harmful else fix.unverified_because


def skipped(fix: Fix) -> Iterator[str]:
    return skipped_in(fix.checks, why_unverified(fix))


def skipped_in(checks: Iterable[CheckResult], quoted: str) -> Iterator[str]:
    """Leaves out the check whose note is `quoted` already."""
    checks = [each for each in checks if each.status == "skipped" and each.note not in quoted]
    if checks:
        yield "skipped: " + ", ".join(f"{each.name} ({each.note})" for each in checks)

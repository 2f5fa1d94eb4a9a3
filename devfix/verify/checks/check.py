"""What a check is given, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from devfix.diagnosis.symptoms import Symptom
from devfix.trace.records import MISSING_GPU
from devfix.verify.comparison import Comparison
from devfix.verify.running.runs import Runs
from devfix.verify.verdict import Verdict, refuted, unchecked


@dataclass(frozen=True)
class Trial:
    """A patched run that got past its mismatches."""

    run: Comparison
    runs: Runs
    """For a check that needs further runs."""
    rules: Sequence[str] = ()
    """Of the fixes that `run.before` lacks."""
    symptoms: Sequence[Symptom] = ()
    """What those fixes should end."""

    @property
    def fixes_missing_gpu(self) -> bool:
        return any(each.mismatch.kind in MISSING_GPU for each in self.symptoms)


@dataclass(frozen=True)
class Check:
    status: Literal["passed", "failed", "skipped"]
    note: str = ""
    """For the report: what was compared, what went wrong, or why it was skipped."""
    is_required: bool = True
    """Whether the fix is unverified if this is skipped."""

    @property
    def objection(self) -> Verdict | None:
        """The fix's verdict, if this check keeps it from being verified."""
        if self.status == "failed":
            return refuted(self.note)
        return unchecked(self.note) if self.status == "skipped" and self.is_required else None


def passed(note: str = "") -> Check:
    return Check("passed", note)


def failed(note: str) -> Check:
    return Check("failed", note)


def skipped(note: str = "") -> Check:
    """It does not apply, or the original gives nothing to compare with."""
    return Check("skipped", note, is_required=False)


def undecided(note: str) -> Check:
    """Skipped although it applies, so the fix is not verified."""
    return Check("skipped", note)

"""What a check is given, and what it gives."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, ParamSpec

from devfix.diagnosis.symptoms import Symptom
from devfix.findings.model import CheckResult
from devfix.trace.records import MISSING_GPU
from devfix.verify.comparison import Comparison
from devfix.verify.running.others import Others
from devfix.verify.running.runs import Runs
from devfix.verify.verdict import Verdict

P = ParamSpec("P")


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
    others: Others | None = None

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
    name: str = ""

    @property
    def results(self) -> tuple[CheckResult, ...]:
        """For the report, which leaves out a check that does not apply."""
        applies = self.status != "skipped" or self.note
        return (CheckResult(self.name, self.status, self.note),) if applies else ()

    @property
    def objection(self) -> Verdict | None:
        """The fix's verdict, if this check keeps it from being verified."""
        if self.status == "failed":
            return Verdict("refuted", self.note, self.results)
        is_undecided = self.status == "skipped" and self.is_required
        return Verdict("unchecked", self.note, self.results) if is_undecided else None


def named(name: str) -> Callable[[Callable[P, Check]], Callable[P, Check]]:
    """Gives a check its name in the report."""

    def decorate(check: Callable[P, Check]) -> Callable[P, Check]:
        @functools.wraps(check)
        def with_name(*args: P.args, **kwargs: P.kwargs) -> Check:
            return replace(check(*args, **kwargs), name=name)

        return with_name

    return decorate


def passed(note: str = "") -> Check:
    return Check("passed", note)


def failed(note: str) -> Check:
    return Check("failed", note)


def does_not_apply() -> Check:
    return skipped("")


def skipped(note: str) -> Check:
    """The original gives nothing to compare with."""
    return Check("skipped", note, is_required=False)


def undecided(note: str) -> Check:
    """Skipped although it applies, so the fix is not verified."""
    return Check("skipped", note)

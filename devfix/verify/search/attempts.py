"""A fix on trial, and what it has to do with the others."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from devfix.diagnosis.symptoms import MARKERS, Symptom, span_of
from devfix.findings.model import Finding, Fix
from devfix.plan.problems import Problem
from devfix.trace.model import Trace
from devfix.trace.records import Span


@dataclass(eq=False)
class Attempt:
    """A fix, with the problem that it should end."""

    problem: Problem
    finding: Finding
    follow_ups: tuple["Attempt", ...] = ()
    """The fixes for the mismatches that it caused. Their edits were added to its own."""
    merged: tuple["Attempt", ...] = ()
    """The fixes that needed one of the same follow-ups. Their edits were added too: all hold, or none."""

    @property
    def fix(self) -> Fix:
        assert self.finding.fix is not None
        return self.finding.fix

    @property
    def members(self) -> tuple["Attempt", ...]:
        return (self, *self.merged)

    @property
    def rules(self) -> list[str]:
        return [each.finding.rule for each in (*self.members, *self.follow_ups)]

    @property
    def symptoms(self) -> list[Symptom]:
        return [symptom for each in (*self.members, *self.follow_ups) for symptom in each.problem.symptoms]

    def edits(self, span: Span) -> bool:
        return any((span.path, line) in self._lines for line in range(span.line, span.end_line + 1))

    def placed(self, origin: str, trace: Trace) -> bool:
        """Whether a line that it edits decided the device of the tensor with that origin."""
        steps = [step for step in trace.chain(origin) if step.kind not in MARKERS]
        return any(self.edits(span) for step in steps[:1] if (span := span_of(step)))

    @cached_property
    def _lines(self) -> set[tuple[str, int]]:
        return self.problem.symptoms[0].evidence.workspace.lines_of(self.fix.edits)


def may_be_needless(accepted: Sequence[Attempt]) -> Iterator[tuple[Attempt, Attempt]]:
    """Each fix whose work another may also do, with that other."""
    for early, late in itertools.combinations(accepted, 2):
        if _may_replace(early, late):
            yield late, early
        elif early.problem.may_overlap(late.problem) or _may_replace(late, early):
            yield early, late


def may_end(attempt: Attempt, other: Problem) -> bool:
    """Whether the other problem may be gone once this fix is in place."""
    problems = [each.problem for each in attempt.members]
    overlaps = any(each.keys & other.keys or each.may_overlap(other) for each in problems)
    return overlaps or _is_offered(attempt, other)


def _is_offered(attempt: Attempt, problem: Problem) -> bool:
    return any(each.fix and each.fix.edits == attempt.fix.edits for each in problem.candidates)


def _may_replace(attempt: Attempt, other: Attempt) -> bool:
    """It was offered for the other's problem too, or changes a call during which that tensor is made."""
    if _is_offered(attempt, other.problem):
        return True
    callers = (each.placement.frames[1:] for each in other.symptoms if each.placement)
    return any(attempt.edits(frame.span) for frames in callers for frame in frames)

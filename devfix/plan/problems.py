"""Groups the symptoms that have one cause."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import libcst as cst

from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Key, Symptom
from devfix.findings.model import Finding
from devfix.fixes.proposal import Rank
from devfix.plan import catalog
from devfix.plan.candidates import candidates_for, one_per_line

_MAX_FAILURES_SHOWN = 3


@dataclass
class Problem:
    """One cause. Its candidates are complete findings, best first."""

    symptoms: list[Symptom]
    candidates: list[Finding] = field(default_factory=list)

    @property
    def keys(self) -> set[Key]:
        return {symptom.key for symptom in self.symptoms}

    def shares_tensor(self, other: "Problem") -> bool:
        return bool({key.root for key in self.keys} & {key.root for key in other.keys})

    def may_overlap(self, other: "Problem") -> bool:
        """Whether the fix for one may end the other too."""
        return self.shares_tensor(other) and not (self._is_fixed_in_call and other._is_fixed_in_call)

    @cached_property
    def _is_fixed_in_call(self) -> bool:
        """An edit inside the call that failed serves that call alone."""
        fix, site = self.candidates[0].fix, self.symptoms[0].site()
        if fix is None or site is None:
            return False
        start, end = site.source.outer_span(site.node)
        return isinstance(site.node, cst.BaseExpression | cst.AugAssign) and all(
            each.path == site.path and start <= each.start and each.end <= end and "\n" not in each.text
            for each in fix.edits
        )

    def follows(self, other: "Problem") -> bool:
        """Whether a tensor here takes its device from one that `other` is to move."""
        astray = {each.operand.origin for each in other.symptoms} - {""}
        loose = {
            each.operand.origin
            for each in other.symptoms
            if each.placement and each.placement.chosen == "current"
        }
        return other is not self and any(
            each.device_source in astray or any(staying.origin in loose for staying in each.staying_operands)
            for each in self.symptoms
        )

    @property
    def has_hazard(self) -> bool:
        fix = self.candidates[0].fix
        return fix is not None and fix.hazard is not None

    @property
    def rank(self) -> Rank:
        return catalog.modules()[self.candidates[0].rule].RANK

    @property
    def best(self) -> Finding:
        """The first candidate, with the other symptoms and the other fixes added."""
        first, *others = self.candidates
        own = [step for step in story.failure_step(self.symptoms[0]) if step in first.steps]
        failures = [step for each in self.symptoms[1:] for step in story.failure_step(each)]
        # Of two failures on a line, the program meets only the first.
        steps = one_per_line([*first.steps, *failures[:_MAX_FAILURES_SHOWN], *own])
        alternatives = tuple(other.fix for other in others if other.fix)
        return Finding(**{**vars(first), "steps": steps, "alternatives": alternatives})


def diagnose(symptoms: Iterable[Symptom], is_open: Callable[[Symptom, Finding], bool]) -> list[Problem]:
    """`is_open` tells the candidates that are still worth trying."""
    problems: dict[object, Problem] = {}
    for symptom in symptoms:
        candidates = [each for each in candidates_for(symptom) if is_open(symptom, each)]
        if candidates:
            first = candidates[0]
            cause = first.fix.edits if first.fix else (first.rule, first.location.path, first.location.line)
            problems.setdefault(cause, Problem([], candidates)).symptoms.append(symptom)
    return list(problems.values())


def one_per_tensor(problems: Iterable[Problem]) -> list[Problem]:
    """The one that is nearest its cause, since its fix may end the others."""
    kept: list[Problem] = []
    for problem in sorted(problems, key=lambda each: each.rank):
        if not any(map(problem.shares_tensor, kept)):
            kept.append(problem)
    return kept

"""Asks every rule about every symptom, and groups the symptoms that have one cause."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from devfix.diagnosis import catalog
from devfix.diagnosis.evidence.symptoms import Evidence, Key, Symptom
from devfix.diagnosis.evidence.workspace import Workspace
from devfix.diagnosis.fixes.proposal import Proposal, Rank
from devfix.diagnosis.messages import story
from devfix.findings.model import Finding, Fix, Location, Step

_MAX_FIXES = 6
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

    def follows(self, other: "Problem") -> bool:
        """Whether a tensor here takes its device from one that `other` is to move."""
        astray = {each.operand.origin for each in other.symptoms} - {""}
        loose = {
            each.operand.origin
            for each in other.symptoms
            if each.placement and each.placement.chosen == "current"
        }
        return other is not self and any(
            each.device_source in astray or any(anchor.origin in loose for anchor in each.anchors)
            for each in self.symptoms
        )

    @property
    def rank(self) -> Rank:
        return catalog.modules()[self.candidates[0].rule].RANK

    @property
    def best(self) -> Finding:
        """The first candidate, with the other symptoms and the other fixes added."""
        first, *others = self.candidates
        failures = [step for each in self.symptoms[1:] for step in story.failure_step(each)]
        steps = _one_per_line([*first.steps, *failures[:_MAX_FAILURES_SHOWN]])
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


def candidates_for(symptom: Symptom) -> list[Finding]:
    cache = symptom.evidence.candidates
    if symptom.key not in cache:
        distinct: dict[object, Finding] = {}
        for finding in _ask_rules(symptom):
            distinct.setdefault(finding.fix.edits if finding.fix else finding.rule, finding)
        surplus = [each for each in distinct.values() if each.fix][_MAX_FIXES:]
        cache[symptom.key] = [each for each in distinct.values() if each not in surplus]
    return cache[symptom.key]


def finding_from(
    evidence: Evidence, rule: str, proposal: Proposal, steps: list[Step], failed_at: Location
) -> Finding:
    rewrite, fix = proposal.rewrite, None
    location = evidence.workspace.location(proposal.cause.span) if proposal.cause else failed_at
    if rewrite is not None:
        fix = Fix(
            rewrite.title, catalog.modules()[rule].SAFETY or "unsafe", rewrite.site.placed(rewrite.edits)
        )
        location = location if proposal.cause else rewrite.site.location
    return Finding(
        rule, proposal.severity, proposal.message, location, _one_per_line(steps), fix, (), proposal.choices
    )


def _ask_rules(symptom: Symptom) -> Iterator[Finding]:
    origin, failure = story.origin_steps(symptom), story.failure_step(symptom)
    known = [*failure, *reversed(origin)]
    failed_at = known[0].location if known else _first_line(symptom.evidence.workspace)
    for rule, module in catalog.modules().items():
        for proposal in _proposals(rule, symptom):
            if proposal.rewrite is None or proposal.rewrite.edits:
                steps = [*origin, *proposal.steps, *failure]
                yield finding_from(symptom.evidence, rule, proposal, steps, failed_at)
                if module.RANK == Rank.DECISION:
                    return


def _proposals(rule: str, symptom: Symptom) -> Iterator[Proposal]:
    """One rule's fault does not cost the whole report, unless that rule guards against harmful fixes."""
    module = catalog.modules()[rule]
    try:
        yield from module.propose(symptom)
    except Exception as error:
        if module.RANK <= Rank.STRUCTURE:
            raise
        warnings.warn(
            f"devfix skipped its rule {rule}, which failed: {error!r}", RuntimeWarning, stacklevel=1
        )


def _first_line(workspace: Workspace) -> Location:
    """For a mismatch that no line of the project had a part in."""
    return Location(next(iter(workspace.sources), ""), 1, 0, 1, 0)


def _one_per_line(steps: list[Step]) -> tuple[Step, ...]:
    """Of the steps on one line the last is kept, since it is the nearest to the failure."""
    return tuple({(step.location.path, step.location.line): step for step in steps}.values())

"""Asks every rule about a symptom, and ranks what they propose."""

import functools
import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from devfix.analysis.workspace import Workspace
from devfix.diagnosis import story
from devfix.diagnosis.blame import named_package
from devfix.diagnosis.symptoms import Evidence, Symptom
from devfix.findings.model import Finding, Fix, Location, Step
from devfix.fixes.checks import evades_check
from devfix.fixes.cost import Cost, cost_of
from devfix.fixes.other_callers import leaves_other_caller
from devfix.fixes.proposal import Proposal, Rank, Rewrite
from devfix.plan import catalog
from devfix.plan.proving import with_proofs
from devfix.source.text import Edit
from devfix.trace.hidden import has_hidden_name

_MAX_FIXES = 8


@dataclass(frozen=True)
class _Candidate:
    finding: Finding
    rewrite: Rewrite | None
    rank: Rank
    cost: Cost
    leaves_other_caller: bool
    place: tuple[object, ...]
    """What it moves and how, whatever it calls the device."""


@functools.lru_cache(maxsize=4096)
def candidates_for(symptom: Symptom) -> list[Finding]:
    """Best first. An explanation with no fix ends the search, so no fix is ranked past one."""
    ranked: list[Finding] = []
    fixes: list[_Candidate] = []
    for each in _unranked(symptom):
        if each.finding.fix:
            fixes.append(each)
        else:
            ranked += [*_best_first(symptom, fixes), each.finding]
            fixes = []
    return ranked + _best_first(symptom, fixes)


def holds_of_best(symptom: Symptom, test: Callable[[Finding], bool]) -> bool:
    """Of the first of `candidates_for`, with no more proofs than it takes. `test` must ignore the fix."""
    unranked = _unranked(symptom)
    fixes = list(takewhile(lambda each: each.finding.fix, unranked))
    answers = {test(each.finding) for each in fixes or unranked[:1]}
    if len(answers) < 2:
        return True in answers
    harmless = (each for each in _proved(symptom, fixes) if each.fix and not each.fix.is_harmful)
    return test(next(harmless, None) or candidates_for(symptom)[0])


def finding_from(
    evidence: Evidence, rule: str, proposal: Proposal, steps: list[Step], failed_at: Location
) -> Finding:
    rewrite, fix = proposal.rewrite, None
    location = evidence.workspace.location(proposal.cause.span) if proposal.cause else failed_at
    if rewrite is not None:
        fix = Fix(rewrite.title, catalog.modules()[rule].SAFETY or "unsafe", rewrite.all_edits)
        location = location if proposal.cause else rewrite.site.location
    return Finding(
        rule, proposal.severity, proposal.message, location, one_per_line(steps), fix, (), proposal.choices
    )


def _best_first(symptom: Symptom, candidates: list[_Candidate]) -> list[Finding]:
    ranked = sorted(_proved(symptom, candidates), key=lambda each: bool(each.fix and each.fix.is_harmful))
    return [
        each
        for position, each in enumerate(ranked)
        if position < _MAX_FIXES or (each.fix and each.fix.is_proved)
    ]


def _proved(symptom: Symptom, candidates: list[_Candidate]) -> Iterator[Finding]:
    by_merit = [(each.finding, each.rewrite) for each in _by_merit(symptom, candidates) if each.rewrite]
    return with_proofs(symptom, by_merit)


def _by_merit(symptom: Symptom, candidates: list[_Candidate]) -> list[_Candidate]:
    """One that covers every caller first, then one at the cause, then the one that copies least."""
    seen: Counter[object] = Counter()
    # What must be on the host is copied where it is needed, which serves every caller.
    weighs_cost = symptom.mismatch.kind != "host"

    def merit(each: _Candidate) -> tuple[bool, Rank, bool, int]:
        fix = each.finding.fix
        assert fix is not None
        is_weighed = weighs_cost and each.rank >= Rank.BATCH
        share = each.cost.total / _offers(symptom.evidence)[fix.edits] if is_weighed else 0
        # The same edit with another name for the device waits until other places have been tried.
        seen[each.place] += 1
        is_variant = bool(each.place) and seen[each.place] > 1
        # Sizes within a factor of two count as equal, and the rules' own order decides.
        return each.leaves_other_caller, min(each.rank, Rank.ORIGIN), is_variant, round(math.log2(share + 1))

    return sorted(candidates, key=merit)


@functools.lru_cache(maxsize=16)
def _offers(evidence: Evidence) -> Counter[tuple[Edit, ...]]:
    """For how many symptoms each fix is proposed."""
    fixes = (each.finding.fix for symptom in evidence.symptoms for each in _unranked(symptom))
    return Counter(fix.edits for fix in fixes if fix)


@functools.lru_cache(maxsize=4096)
def _unranked(symptom: Symptom) -> list[_Candidate]:
    origin, failure = story.origin_steps(symptom), story.failure_step(symptom)
    known = [*failure, *reversed(origin)]
    failed_at = known[0].location if known else _first_line(symptom.evidence.workspace)
    distinct: dict[object, _Candidate] = {}
    test, package = symptom.test, named_package(symptom)
    for rule, module in catalog.for_kind(symptom.mismatch.kind).items():
        for proposal in _proposals(rule, symptom):
            if (rewrite := proposal.rewrite) and (
                not rewrite.all_edits
                or not rewrite.site.source.is_intact
                or any(has_hidden_name(edit.text) for edit in rewrite.all_edits)
                or evades_check(symptom, rewrite, module.RANK)
            ):
                continue
            finding = finding_from(
                symptom.evidence, rule, proposal, [*origin, *proposal.steps, *failure], failed_at
            )
            identity = finding.fix.edits if finding.fix else rule
            if identity not in distinct:
                distinct[identity] = _weighed(
                    symptom, proposal, replace(finding, test=test, package=package), module.RANK
                )
            if module.RANK == Rank.NEEDS_HUMAN:
                return list(distinct.values())
    return list(distinct.values())


def _weighed(symptom: Symptom, proposal: Proposal, finding: Finding, rank: Rank) -> _Candidate:
    effects = proposal.rewrite.effects if proposal.rewrite else ()
    cost = cost_of(symptom, effects)
    if finding.fix:
        finding = replace(finding, fix=replace(finding.fix, bytes_copied=cost.each_time))
    return _Candidate(
        finding,
        proposal.rewrite,
        rank,
        cost,
        leaves_other_caller(symptom, effects),
        tuple((each.how, each.node) for each in effects),
    )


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


def one_per_line(steps: list[Step]) -> tuple[Step, ...]:
    """Of the steps on one line the last is kept, since it is the nearest to the failure."""
    return tuple({(step.location.path, step.location.line): step for step in steps}.values())

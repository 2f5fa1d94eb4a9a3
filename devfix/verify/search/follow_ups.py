"""A tensor that a fix takes to the GPU may then meet CPU tensors. The fixes for those are its follow-ups.

One run shows those of every fix in a batch, since each new mismatch tells which edit placed its operands.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from devfix.diagnosis.symptoms import Symptom, span_of
from devfix.findings.model import Proof
from devfix.plan.problems import Problem
from devfix.safety import sense
from devfix.safety.proofs import NEEDS_MOVES, TOO_LARGE, prove
from devfix.source.text import Edit
from devfix.verify.comparison import Comparison
from devfix.verify.search.attempts import Attempt

_TITLE_END = ", with the tensors that it is combined with"
_MAX_FOLLOW_UPS = 4
"""For each fix. Past that, a transfer at the use is the smaller patch."""


@dataclass(frozen=True)
class Need:
    """The new problems that some fixes cause, and that no other fix has a part in."""

    causes: list[Attempt]
    problems: list[Problem]

    def as_one_fix(self, run: Comparison, *, unsafe: bool) -> Attempt | None:
        """One fix, made of the causes and their follow-ups. None if these may not follow."""
        first = self.causes[0]
        others = [Attempt(problem, problem.best) for problem in self.problems]
        merged = [member for each in self.causes for member in each.members][1:]
        follow_ups = [*(one for each in self.causes for one in each.follow_ups), *others]
        if len(follow_ups) > _MAX_FOLLOW_UPS * (1 + len(merged)) or not all(
            _may_follow(cause, other, run) for cause in self.causes for other in others
        ):
            return None
        edits = tuple(dict.fromkeys(edit for each in (*self.causes, *others) for edit in each.fix.edits))
        if set(edits) <= set(run.edits):
            return None
        title = first.fix.title.removesuffix(_TITLE_END) + _TITLE_END
        fix = dataclasses.replace(first.fix, title=title, edits=edits, proof=self._proof(others, edits))
        if not (unsafe or fix.is_proved) and any(map(_has_other_safe_fix, self.causes)):
            return None
        return Attempt(
            first.problem, dataclasses.replace(first.finding, fix=fix), tuple(follow_ups), tuple(merged)
        )

    def _proof(self, others: list[Attempt], edits: tuple[Edit, ...]) -> Proof | None:
        """Two tensors that meet may be harmless to move together, and harmful to move one by one."""
        proofs = [each.fix.proof for each in (*self.causes, *others) if each.fix.proof]
        if senseless := [each for each in proofs if each.reason in sense.REASONS]:
            return senseless[0]
        whole = prove(self.causes[0].symptoms[0], edits)
        is_flawed = whole.leaves_failure or whole.proof.status == "harmful"
        if all(each.status == "proved" for each in proofs) and not is_flawed:
            return self.causes[0].fix.proof
        return whole.proof


def needs_of(batch: Sequence[Attempt], problems: Sequence[Problem], run: Comparison) -> list[Need]:
    """Leaves out the problems whose cause the trace does not tell."""
    if len(batch) == 1:
        return [Need(list(batch), list(problems))] if problems else []
    needs: list[Need] = []
    new = run.new_mismatches()
    for problem in problems:
        suspects = [_suspects(batch, each, run) for each in problem.symptoms if each.key in new]
        if all(len(each) == 1 for each in suspects):
            causes = {cause for [cause] in suspects}
            joined = [each for each in needs if causes.intersection(each.causes)]
            causes.update(*(each.causes for each in joined))
            needs = [each for each in needs if each not in joined]
            earlier = [one for each in joined for one in each.problems]
            needs.append(Need([each for each in batch if each in causes], [*earlier, problem]))
    # A safe fix is not made to depend on an unsafe one.
    return [
        need for need in needs if len({(each.fix.safety, each.fix.rule_safety) for each in need.causes}) == 1
    ]


def flaw_of(attempt: Attempt) -> str:
    """Once no follow-up is left to add: why the whole is worse than its first part seemed."""
    alone, whole = attempt.problem.candidates[0].fix, attempt.fix.proof
    if not (attempt.follow_ups and alone and alone.proof and whole) or alone.is_harmful:
        return ""
    is_in_doubt = not attempt.fix.is_proved and whole.reason != TOO_LARGE
    is_flawed = attempt.fix.is_harmful or (alone.proof.reason == NEEDS_MOVES and is_in_doubt)
    return f"it could break another path: {whole.reason}" if is_flawed else ""


def suspects_in(batch: Sequence[Attempt], run: Comparison) -> list[Attempt]:
    """Those that placed an operand of a new mismatch."""
    new = run.new_mismatches()
    found = {one for each in run.after.symptoms if each.key in new for one in _suspects(batch, each, run)}
    return [each for each in batch if each in found]


def _has_other_safe_fix(attempt: Attempt) -> bool:
    others = (each.fix for each in attempt.problem.candidates[1:])
    return attempt.fix.safety == "safe" and any(fix and fix.safety == "safe" for fix in others)


def _suspects(batch: Sequence[Attempt], symptom: Symptom, run: Comparison) -> list[Attempt]:
    operands = symptom.mismatch.operands
    if placers := [
        each for each in batch if any(each.placed(one.origin, run.after.trace) for one in operands)
    ]:
        return placers
    # A new buffer is placed by a move of its module that was there before.
    steps = (step for one in operands if one.device != "cpu" for step in run.after.trace.chain(one.origin))
    spans = list(filter(None, map(span_of, steps)))
    return [each for each in batch if any(map(each.edits, spans))]


def _may_follow(attempt: Attempt, other: Attempt, run: Comparison) -> bool:
    """Never a fix that undoes this one, or changes training where this one does not."""
    if other.finding.fix is None:
        return False
    if (other.fix.rule_safety, attempt.fix.rule_safety) == ("unsafe", "safe"):
        return False
    for symptom in other.problem.symptoms:
        if symptom.mismatch.kind == "generator" and attempt.finding.rule == other.finding.rule:
            continue
        is_deliberate = symptom.operand.device != "cpu" and not (
            symptom.placement and symptom.placement.chosen == "current"
        )
        if (is_deliberate and attempt.fix.rule_safety == "safe") or (
            symptom.operand.device != "cpu" and attempt.placed(symptom.operand.origin, run.after.trace)
        ):
            return False
    return True

"""Tells which doubts of a run on paper remain, given what must hold wherever the original worked."""

from collections import defaultdict
from collections.abc import Iterable

from devfix.safety.solver import Solver
from devfix.safety.symbolic.containers import CACHED
from devfix.safety.symbolic.expressions import OTHER_OUTCOME
from devfix.safety.symbolic.logic import Condition, OverBudgetError
from devfix.safety.symbolic.operators import NEEDS_HOST
from devfix.safety.symbolic.run import Doubt, Fact, Run, Source

_BUDGET = 200_000


def worst_doubt(runs: Iterable[Run]) -> Doubt | None:
    """Sure harm if there is one, and otherwise the first."""
    pending = []
    for run in runs:
        in_any_run, if_it_worked = _Facts(run, []), _Facts(run, run.facts + run.device_facts)
        # A device error is no excuse for a wrong type, which would stop the run as soon as that is fixed.
        if_types_fit = _Facts(run, run.facts)
        for each in dict.fromkeys(run.doubts):
            facts = (
                in_any_run if "corrupt" in each.kind else if_types_fit if each.is_about_type else if_it_worked
            )
            pending.append((each, facts))
    pending.sort(key=lambda each: not each[0].is_sure)
    return next((each for each, facts in pending if not facts.rule_out(each.condition)), None)


def later_failures(runs: Iterable[Run]) -> list[Doubt]:
    """Where the patched program would fail anew, in a run that the original failed too."""
    found: dict[Source, Doubt] = {}
    for run in runs:
        facts = _Facts(run, run.facts)
        for each in run.doubts:
            is_failure = each.kind == "fails" or each.reason in (NEEDS_HOST, CACHED, OTHER_OUTCOME)
            if is_failure and each.at not in found and not facts.rule_out(each.condition):
                found[each.at] = each
    return list(found.values())


class _Facts:
    def __init__(self, run: Run, facts: list[Fact]) -> None:
        self._logic, self._unread = run.logic, run.definitions + facts
        self._logic.allow(_BUDGET)
        self._solver = Solver(run.logic.spend)
        self._true = self._solver.variable()
        self._solver.add([self._true])
        self._variables: dict[int, int] = defaultdict(self._solver.variable)
        self._literals: dict[tuple[Condition, bool], int] = {}

    def rule_out(self, condition: Condition) -> bool:
        """False too if it takes too long to tell."""
        try:
            self._logic.spend(1)
            for fact in dict.fromkeys(self._unread):
                self._solver.add([self._implying(each, holds=False) for each in fact])
            self._unread = []
            return not self._solver.allows(self._implying(condition, holds=True))
        except (OverBudgetError, RecursionError):
            return False

    def _implying(self, condition: Condition, *, holds: bool) -> int:
        """A literal that can only be true if the condition holds, or if it does not."""
        if not condition.level:
            return self._true if bool(condition) == holds else -self._true
        if (condition, holds) not in self._literals:
            test = self._variables[condition.level]
            low, high = (self._implying(each, holds=holds) for each in (condition.low, condition.high))
            if abs(low) == abs(high) == self._true:
                made = test if high == self._true else -test
            else:
                made = self._solver.variable()
                self._logic.spend(4)
                for clause in [-test, high], [test, low], [low, high]:
                    self._solver.add([-made, *clause])
            self._literals[condition, holds] = made
        return self._literals[condition, holds]

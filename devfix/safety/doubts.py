"""Tells which doubts of a run on paper remain, given what must hold wherever the original worked."""

from collections import defaultdict
from collections.abc import Iterable

from devfix.safety.symbolic.logic import Condition, OverBudgetError
from devfix.safety.symbolic.run import Doubt, Run, Source

_BUDGET = 200_000


def worst_doubt(runs: Iterable[Run]) -> Doubt | None:
    """A sure failure if there is one, and otherwise the first."""
    pending = [
        (doubt, facts)
        for run in runs
        for facts in [_Facts(run, run.facts + run.device_facts)]
        for doubt in dict.fromkeys(run.doubts)
    ]
    pending.sort(key=lambda each: each[0].kind != "fails")
    left = (each for each, facts in pending if each.kind == "silent" or not facts.rule_out(each.condition))
    return next(left, None)


def later_failures(runs: Iterable[Run]) -> list[Doubt]:
    """Where the patched program would be sure to fail anew, in a run that the original failed too."""
    found: dict[Source, Doubt] = {}
    for run in runs:
        facts = _Facts(run, run.facts)
        for each in run.doubts:
            if each.kind == "fails" and each.at not in found and not facts.rule_out(each.condition):
                found[each.at] = each
    return list(found.values())


class _Facts:
    def __init__(self, run: Run, facts: list[Condition]) -> None:
        self._run, self._facts = run, facts
        run.logic.budget = _BUDGET
        self._unknowns: dict[Condition, set[int]] = {}
        self._about: dict[int, list[Condition]] = defaultdict(list)

    def _index(self) -> None:
        for fact in dict.fromkeys(self._facts):
            self._unknowns[fact] = fact.unknowns()
            for each in self._unknowns[fact] or [0]:
                self._about[each].append(fact)

    def rule_out(self, condition: Condition) -> bool:
        """The facts that bring in the fewest further unknowns go first, since most have no bearing on it."""
        try:
            if not self._unknowns:
                self._index()
            seen, used = condition.unknowns() | {0}, set[Condition]()
            while near := dict.fromkeys(
                fact for each in sorted(seen) for fact in self._about[each] if fact not in used
            ):
                self._run.logic.spend(len(near))
                fewest = min(len(self._unknowns[each] - seen) for each in near)
                for fact in [each for each in near if len(self._unknowns[each] - seen) == fewest]:
                    if not (condition := condition & fact):
                        return True
                    used.add(fact)
                    seen |= self._unknowns[fact]
        except (OverBudgetError, RecursionError):
            pass
        return False

"""Conditions on yes-or-no unknowns, as binary decision diagrams: equal conditions are the same object."""

from collections.abc import Iterable
from functools import reduce

_PATCHED_LEVEL = 10**9


class OverBudgetError(Exception):
    """The program is too large to follow."""


class Condition:
    """True in a Boolean context if it can hold at all."""

    __slots__ = ("high", "level", "logic", "low", "size")

    def __init__(self, logic: "Logic", level: int, low: "Condition | None", high: "Condition | None") -> None:
        self.logic, self.level = logic, level
        self.low: Condition = self if low is None else low
        self.high: Condition = self if high is None else high
        self.size: int = 0 if low is None or high is None else 1 + low.size + high.size

    def __and__(self, other: "Condition") -> "Condition":
        return choose(self, other, FALSE)

    def __or__(self, other: "Condition") -> "Condition":
        return choose(self, TRUE, other)

    def __xor__(self, other: "Condition") -> "Condition":
        return choose(self, ~other, other)

    def __invert__(self) -> "Condition":
        return choose(self, FALSE, TRUE)

    def __bool__(self) -> bool:
        return self is not FALSE

    @property
    def is_versioned(self) -> bool:
        """Whether it is not the same in the original and in the patched program."""
        return self.level == _PATCHED_LEVEL

    @property
    def old(self) -> "Condition":
        """What it comes to in the original."""
        return self.low if self.level == _PATCHED_LEVEL else self

    @property
    def new(self) -> "Condition":
        return self.high if self.level == _PATCHED_LEVEL else self

    @property
    def changed(self) -> "Condition":
        """When it holds in just one of the two versions."""
        return self.low ^ self.high if self.level == _PATCHED_LEVEL else FALSE

    def unknowns(self) -> set[int]:
        seen, pending = {self}, [self]
        for each in pending:
            for part in each.low, each.high:
                if part not in seen:
                    seen.add(part)
                    pending.append(part)
        if self.level:
            self.logic.spend(len(seen) // 4)
        return {each.level for each in seen} - {0}


class Logic:
    """Owns the conditions of one run, and stops when they have taken `budget` steps."""

    def __init__(self, budget: int) -> None:
        self.spent = 0
        self.limit = budget
        self.known: dict[tuple[Condition, Condition, Condition], Condition] = {}
        self._nodes: dict[tuple[int, Condition, Condition], Condition] = {}
        self._count = 0
        self.patched = self.node(_PATCHED_LEVEL, FALSE, TRUE)

    def fresh(self) -> Condition:
        self._count += 1
        return self.node(self._count, FALSE, TRUE)

    def node(self, level: int, low: Condition, high: Condition) -> Condition:
        if low is high:
            return low
        found = self._nodes.get((level, low, high))
        if found is None:
            found = self._nodes[level, low, high] = Condition(self, level, low, high)
        return found

    def forget(self) -> None:
        """Once the run is of no further use. Its conditions then need no collector to be freed."""
        self.known.clear()
        self._nodes.clear()

    def allow(self, steps: int) -> None:
        """So many from now on."""
        self.limit = self.spent + steps

    def spend(self, steps: int) -> None:
        self.spent += steps
        if self.spent > self.limit:
            raise OverBudgetError


_NO_LOGIC = Logic.__new__(Logic)
FALSE, TRUE = Condition(_NO_LOGIC, 0, None, None), Condition(_NO_LOGIC, 0, None, None)


def choose(test: Condition, then: Condition, otherwise: Condition) -> Condition:
    if test is TRUE or then is otherwise:
        return then
    if test is FALSE:
        return otherwise
    if (then is TRUE or then is test) and (otherwise is FALSE or otherwise is test):
        return test
    logic, key = test.logic, (test, then, otherwise)
    # Most of a proof's steps are taken here, so it spells out what a call would say.
    logic.spent += 1
    if logic.spent > logic.limit:
        raise OverBudgetError
    found = logic.known.get(key)
    if found is None:
        level = test.level if test.level > then.level else then.level
        level = level if level > otherwise.level else otherwise.level
        test_splits, then_splits = test.level == level, then.level == level
        else_splits = otherwise.level == level
        low = choose(
            test.low if test_splits else test,
            then.low if then_splits else then,
            otherwise.low if else_splits else otherwise,
        )
        high = choose(
            test.high if test_splits else test,
            then.high if then_splits else then,
            otherwise.high if else_splits else otherwise,
        )
        found = logic.known[key] = low if low is high else logic.node(level, low, high)
    return found


def any_of(conditions: Iterable[Condition]) -> Condition:
    return reduce(Condition.__or__, conditions, FALSE)


def all_of(conditions: Iterable[Condition]) -> Condition:
    return reduce(Condition.__and__, conditions, TRUE)


def constant(holds: object) -> Condition:
    return TRUE if holds else FALSE

"""Looks ahead in a running loop: how many passes remain, and which of them would take another path."""

import ast
import math
from fractions import Fraction
from types import FrameType

from devfix.runtime.fastforward.conditions import Values, condition, read
from devfix.runtime.fastforward.sites import Catalog, LoopSite, last_names

_MAX_TURNS = 12
_SHORTEST_SHARED_NAME = 3


class Exits:
    """Follows the counters in a loop's exit tests. Any integer that changes is taken for one."""

    def __init__(self, site: LoopSite) -> None:
        self._site = site
        self._before: Values = {}
        self._passes = 0

    def passes_left(self, frame: FrameType, passes: int) -> float | None:
        """Until the first exit that can be foreseen. None if only others remain."""
        tests = [condition(text) for text in self._site.exits]
        now = read({operand for test in tests for operand in test.operands}, frame)
        before, elapsed = self._before, passes - self._passes
        self._before, self._passes = now, passes
        rates = {
            name: Fraction(value - before[name], elapsed)
            for name, value in now.items()
            if type(value) is type(before.get(name)) is int and value != before[name]
        }
        known = {
            name: value
            for name, value in now.items()
            if name in rates or (name not in self._site.assigned and value == before.get(name))
        }
        distances = [test.passes_until_true(known, rates) for test in tests]
        nearest = min((distance for distance in distances if distance is not None), default=math.inf)
        return None if nearest == math.inf and None in distances else nearest


def turning_points(site: LoopSite, counters: list[str], catalog: Catalog, frame: FrameType) -> list[int]:
    """In how many passes a test such as `epoch == 10` or `step >= warmup` gets a new answer."""
    found: set[int] = set()
    for counter, value in read(counters, frame).items():
        name = _last_name(counter)
        elsewhere = catalog.comparisons.get(name, ()) if len(name) >= _SHORTEST_SHARED_NAME else ()
        for test in map(condition, {*site.comparisons, *elsewhere}):
            moving = [
                each for each in test.operands if each == counter or (name and _last_name(each) == name)
            ]
            if moving and type(value) is int:
                values = read(test.operands, frame) | dict.fromkeys(moving, value)
                found.update(test.changes(values, dict.fromkeys(moving, Fraction(1))))
    return sorted(found)[:_MAX_TURNS]


def later_passes(turns: list[int], start: int, end: float) -> tuple[int, ...]:
    """Each turn and a neighbour: what a branch breaks often shows only in the pass after it."""
    chosen = {passes for turn in turns for passes in (turn, turn + 1 if turn + 1 < end else turn - 1)}
    return tuple(sorted(passes for passes in chosen if start <= passes < end))


def _last_name(operand: str) -> str:
    node = ast.parse(operand, mode="eval").body
    return last_names(node).pop() if isinstance(node, ast.Name | ast.Attribute) else ""

"""What instrumented code calls."""

import itertools
import operator
import sys
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

from devfix.runtime.fastforward.branches import Branches
from devfix.runtime.fastforward.loop import Loop, stack
from devfix.runtime.fastforward.sites import Catalog, LoopSite

_IDLE_RUNS = 100
_second = operator.itemgetter(1)

catalog = Catalog()
branches = Branches()
watch: Callable[[LoopSite, FrameType], Loop] | None = None
"""None until the program imports torch."""


def enter(key: str) -> Loop:
    site = catalog.loops.get(key)
    # A loop that has often run without calling a model is left alone, so that it costs little.
    if site is None or watch is None or (site.idle_runs > _IDLE_RUNS and not site.works):
        return Loop(site)
    return watch(site, sys._getframe(1))


def gate(iterable: Iterable[Any]) -> Iterable[Any]:
    loop = stack.loops[-1]
    if not loop.iterate(iterable):
        return iterable
    # All in C, and lazy, so that an error in the iterable shows no frame of ours.
    return map(_second, zip(iter(loop.advance, False), itertools.chain(iterable), strict=False))


def advance() -> bool:
    return stack.loops[-1].advance()


def is_ahead() -> bool:
    return stack.loops[-1].lead > 0


def counter_leap() -> int:
    return stack.loops[-1].leap


def target_lead() -> int:
    loop = stack.loops[-1]
    return loop.lead if loop.target_counts else 0


def is_leaving(key: str) -> bool:
    site = catalog.loops.get(key)
    return any(loop.is_leaving and loop.site is site for loop in stack.loops)


def remainder(key: str, value: Any, period: Any, wanted: Any, is_named_counter: bool) -> Any:
    if stack.loops and type(value) is type(period) is type(wanted) is int:
        return branches.remainder(key, value, period, wanted, is_named_counter, stack.loops)
    return value

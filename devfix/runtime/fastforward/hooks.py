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

_second = operator.itemgetter(1)

catalog = Catalog()
branches = Branches()
watch: Callable[[LoopSite, FrameType | None], Loop] | None = None
"""None until the program imports torch."""


def enter(key: str) -> Loop:
    return _loop(key, sys._getframe(1))


def gate(iterable: Iterable[Any]) -> Iterable[Any]:
    return _gated(_own_loop(), iterable)


def gate_comprehension(key: str, iterable: Iterable[Any]) -> Iterable[Any]:
    """Nothing says when a comprehension is left, so its loop is never put on the stack."""
    return _gated(_loop(key, None), iterable)


def advance() -> bool:
    return _own_loop().advance()


def is_ahead() -> bool:
    return _own_loop().lead > 0


def counter_leap() -> int:
    return _own_loop().leap


def target_lead() -> int:
    loop = _own_loop()
    return loop.lead if loop.target_counts else 0


def is_leaving(key: str) -> bool:
    site = catalog.loops.get(key)
    return any(loop.is_leaving and loop.site is site for loop in stack.loops)


def remainder(key: str, value: Any, period: Any, wanted: Any, is_named_counter: bool) -> Any:
    loops = stack.loops
    if (
        not loops
        or loops[-1].site.is_idle(loops[-1].passes)
        or not (type(value) is type(period) is type(wanted) is int)
    ):
        return value
    return branches.remainder(key, value, period, wanted, is_named_counter, loops)


def _own_loop() -> Loop:
    """A trainer's loop above the caller's is one that failed, and the program caught the error."""
    loops = stack.loops
    while loops[-1].site.is_trainer:
        loops.pop()
    return loops[-1]


def _loop(key: str, frame: FrameType | None) -> Loop:
    site = catalog.loops.get(key)
    if site is None or watch is None or site.is_idle():
        return Loop(site)
    return watch(site, frame)


def _gated(loop: Loop, iterable: Iterable[Any]) -> Iterable[Any]:
    if not loop.iterate(iterable):
        return iterable
    # All in C, and lazy, so that an error in the iterable shows no frame of ours.
    first = map(_second, zip(iter(loop.advance, False), itertools.chain(iterable), strict=False))
    return itertools.chain(first, itertools.chain.from_iterable(map(operator.call, [loop.last_item])))

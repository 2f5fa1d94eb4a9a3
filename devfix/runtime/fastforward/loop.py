"""The loops that each thread is in."""

import itertools
import math
import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from types import FrameType
from typing import Any, Self

from devfix.runtime.fastforward.sites import LoopSite

_RARE = 10
_NOWHERE = LoopSite("", 0, "")
_entries = itertools.count()


@dataclass(eq=False)
class Lap:
    """A pass in which the tests that were never true are made so."""

    periods: list[int] | None
    """Their periods, or None for any."""

    def implies(self, period: int) -> bool:
        """Step 1000 is also a hundredth step, and its branch may lie inside that one."""
        return period >= _RARE and (self.periods is None or any(each % period == 0 for each in self.periods))


class Loop:
    """A loop that runs to its own end."""

    passes = 0
    """How many passes have begun."""
    length: float | None = math.inf
    """How many items its iterable has. None if it does not say."""
    lead = 0
    """How many passes have been skipped."""
    leap = 0
    """How many of them just before this pass."""
    lap: Lap | None = None
    target_counts = False
    is_leaving = False
    has_inner_work = False

    def __init__(self, site: LoopSite | None) -> None:
        self.site = site or _NOWHERE
        self.entry = next(_entries)
        self._stack = stack.loops

    def __enter__(self) -> Self:
        self._stack.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        # A trainer that failed leaves its loop above ours.
        if self in self._stack:
            del self._stack[self._stack.index(self) :]

    @property
    def stated_length(self) -> int | None:
        return None if self.length is None or self.length == math.inf else int(self.length)

    def iterate(self, iterable: Any) -> bool:
        """Says whether `advance` should be asked before each item."""
        return False

    def advance(self) -> bool:
        """Says whether to run another pass."""
        return True

    def last_item(self) -> Iterable[Any]:
        """Asked once `advance` has said no: the item for one more pass, or nothing."""
        return ()

    def repeats(self) -> float:
        """How many times the body is known to run yet, this pass included."""
        return 1


class _Stack(threading.local):
    def __init__(self) -> None:
        self.loops: list[Loop] = []
        """Outermost first."""


stack = _Stack()


def inside_forward() -> bool:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_name != "forward":
        frame = frame.f_back
    return frame is not None

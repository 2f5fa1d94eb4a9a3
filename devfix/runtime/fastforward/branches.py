"""Takes each `step % N == 0` branch once before its loop is ended."""

from collections.abc import Sequence
from dataclasses import dataclass

from devfix.runtime.fastforward.loop import Lap, Loop, inside_forward
from devfix.runtime.fastforward.sites import LoopSite

_MAX_TESTS = 1000


@dataclass
class _Test:
    period: int
    value: int
    entries: tuple[int, ...]
    """The runs of the loops that it was last evaluated in."""
    loops: tuple[LoopSite, ...]
    """The loop whose passes move its counter, after the loops around that one."""
    is_named_counter: bool
    stride: int = 1
    steadiness: int = 0
    is_taken: bool = False
    """Step 0 does not count: programs often skip the branch then, or a part of it."""
    forced: tuple[Lap, int] | None = None

    @property
    def follows_counter(self) -> bool:
        """As opposed to a size or other data, which a branch may rely on."""
        return bool(self.loops) and self.loops[-1].works and (self.is_named_counter or self.steadiness > 0)

    def observe(self, value: int, wanted: int, loops: Sequence[Loop]) -> None:
        if value != self.value:
            stride = (value - self.value) % self.period if self.period else value - self.value
            self.steadiness += 1 if stride in (1, self.stride) else -1
            self.loops = tuple(loop.site for loop in loops if loop.entry in self.entries) or self.loops
            self.is_taken |= value == wanted
            self.value, self.stride = value, stride
        elif self.loops and self.loops[-1] is loops[-1].site and loops[-1].entry in self.entries:
            # A test of the epoch, made for each batch.
            self.loops = self.loops[:-1]
        self.entries = tuple(loop.entry for loop in loops)


class Branches:
    def __init__(self) -> None:
        self._tests: dict[tuple[str, int], _Test] = {}

    def pending(self, site: LoopSite) -> list[int]:
        """The periods of the tests under a loop that have not held yet."""
        tests = list(self._tests.values())
        return [
            test.period for test in tests if not test.is_taken and test.follows_counter and site in test.loops
        ]

    def remainder(
        self, key: str, value: int, period: int, wanted: int, is_named_counter: bool, loops: Sequence[Loop]
    ) -> int:
        """`value` is what the program computed. In a lap it may get `wanted` in its place."""
        test = self._tests.get((key, period))
        if test is not None:
            test.observe(value, wanted, loops)
        elif len(self._tests) < _MAX_TESTS or is_named_counter:
            entries, sites = tuple(loop.entry for loop in loops), tuple(loop.site for loop in loops)
            test = self._tests[key, period] = _Test(period, value, entries, sites, is_named_counter)
        else:
            return value
        for loop in loops:
            if loop.lap and loop.site in test.loops and _is_forced(test, loop.lap):
                return wanted
        return value


def _is_forced(test: _Test, lap: Lap) -> bool:
    if test.forced is None or test.forced[0] is not lap:
        if not test.follows_counter or (test.is_taken and not lap.implies(test.period)) or inside_forward():
            return False
        test.forced, test.is_taken = (lap, test.value), True
    return test.forced[1] == test.value

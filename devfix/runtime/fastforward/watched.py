"""Decides where a running loop is cut, and brings it to its end."""

import dataclasses
import math
from time import monotonic
from types import FrameType
from typing import Any

from devfix.runtime.fastforward import lengths
from devfix.runtime.fastforward.forecast import Exits, later_passes, turning_points
from devfix.runtime.fastforward.loop import Lap, Loop, inside_forward
from devfix.runtime.fastforward.pace import SLOW_SECONDS, WINDOW_SECONDS, Pace, Reading
from devfix.runtime.fastforward.ranks import Board, has_peers
from devfix.runtime.fastforward.run import Run
from devfix.runtime.fastforward.sites import LoopSite
from devfix.trace.records import Cut, Notice

LONG_SECONDS = 20.0
_NESTED_SECONDS = 2.0
"""A shorter loop runs whole, however often: it is for the loop around it to end."""
_FIRST_LOOK = 2
_SLOW_STEPS = Notice(
    "slow-steps",
    f"a step takes over {SLOW_SECONDS:.0f} s here; a smaller batch shows the same device bugs sooner",
)


class WatchedLoop(Loop):
    def __init__(self, run: Run, site: LoopSite, frame: FrameType | None) -> None:
        super().__init__(site)
        self.length: float | None = math.inf
        self._run = run
        self._frame = frame
        self._passes = 0
        self._left: float | None = None
        self._work_before = run.activity.work
        self._due = 0.0
        self._pace = Pace()
        self._exits = Exits(site)
        self._cut: Cut | None = None
        self._is_winding_down = False
        self._is_shared = has_peers()
        self._board: Board | None = None
        self._next_look = _FIRST_LOOK

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._frame = None
        if not self._has_worked():
            self.site.idle_runs += 1
        elif self._stack and self._passes > 2:
            self._stack[-1].has_inner_work = True
        if self._board:
            with self._board.locked():
                self._board.look_again_at(0)

    def iterate(self, iterable: Any) -> bool:
        self.length = lengths.length_of(iterable)
        self.target_counts = (lengths.enumerates if self.site.unpacks else lengths.counts_up)(iterable)
        self._work_before = self._run.activity.work
        return not lengths.lists_cases(iterable)

    def advance(self) -> bool:
        if self._passes == 1:
            self._cut = self._run.cut_for(self.site, self._stated_length(), is_shared=self._is_shared)
        if self._passes and not self.site.works:
            self._has_worked()
        if self._passes and self._cut is None and self._run.settings.cuts is None:
            if self._is_shared:
                self._confer()
            elif monotonic() >= self._due and self._is_long():
                self._adopt(self._plan(self._passes))
        proceeds = self._cut is None or self._passes < self._cut.iterations or self._wind_down(self._cut)
        self._passes += 1
        return proceeds

    def repeats(self) -> float:
        if self._left is not None:
            return max(1, self._left)
        return max(1, (self._stated_length() or 0) - self._passes + 1) if self._cut is None else 1

    def _has_worked(self) -> bool:
        has_worked = self._run.activity.work > self._work_before
        self.site.works |= has_worked
        return has_worked

    def _stated_length(self) -> int | None:
        return None if self.length is None or self.length == math.inf else int(self.length)

    def _is_long(self) -> bool:
        """Closes a window, and says whether the rest of the loop is worth skipping."""
        self._due = monotonic() + WINDOW_SECONDS
        if not self._has_worked():
            return False
        activity, novelty = self._run.activity, self._run.recorder.novelty
        self._pace.add(
            Reading.take(self._passes, novelty, activity.calls, activity.updates, activity.last_module)
        )
        to_end = None if self.length is None else self.length - self._passes
        to_exit = self._exits.passes_left(self._frame, self._passes) if self._frame else math.inf
        bounds = [bound for bound in (to_end, to_exit) if bound is not None and bound < math.inf]
        self._left = min(bounds) if bounds else None if None in (to_end, to_exit) else math.inf
        rate = self._pace.seconds_per_pass()
        if rate is None or inside_forward():
            return False
        if rate >= SLOW_SECONDS and not self.has_inner_work:
            self._run.recorder.emit(_SLOW_STEPS)
        # With no end in sight, a loop is expected to go on for as long again.
        rest = self._pace.elapsed if self._left is None else rate * self._left
        if rest >= _NESTED_SECONDS and self._left == to_end:
            reruns = math.prod(loop.repeats() for loop in self._stack if loop is not self) - 1
            rest += (rest + self._pace.elapsed) * reruns if reruns else 0
        can_end = self.length != math.inf or self.site.falls_through or self.site.has_last_branch
        return rest >= LONG_SECONDS and can_end and self._pace.repeats_itself()

    def _plan(self, start: int) -> Cut | None:
        end = math.inf if self._left is None else self._passes + self._left
        counters = [
            *self.site.counters,
            *([self.site.target] if self.site.target and self.target_counts else []),
        ]
        turns = turning_points(self.site, counters, self._run.catalog, self._frame) if self._frame else []
        later = later_passes([self._passes + turn - 1 for turn in turns], start, end)
        # Other ranks, and a trainer's end-of-epoch hooks, may hold tests that have not been seen here.
        if not later and (self._run.branches.pending(self.site) or self._is_shared or not self._frame):
            later = (start, start + 1)
        if start + len(later) >= end:
            return None
        return Cut(self.site.path, self.site.line, self.site.name, start, later, self._stated_length())

    def _adopt(self, cut: Cut | None) -> None:
        self._cut = cut
        if cut:
            self._run.remember(cut)

    def _confer(self) -> None:
        if self._passes < self._next_look:
            if self._passes == 1:
                self._is_long()
            return
        is_long = monotonic() >= self._due and self._is_long()
        self._next_look = self._passes + 1 + self._passes // 8
        self._board = self._board or Board(self._run.settings.parts_folder, self.site)
        with self._board.locked():
            cut = self._board.cut
            if cut is None and is_long and (cut := self._plan(max(self._passes, self._board.earliest_cut))):
                self._board.post(cut)
            self._board.look_again_at(self._next_look)
        self._adopt(cut)

    def _wind_down(self, cut: Cut) -> bool:
        """Runs the cut's later passes, and then takes the loop's own exit if it has one."""
        if not self._is_winding_down:
            if self._passes == self.length or inside_forward() or not (self._is_shared or self._has_worked()):
                return True
            self._is_winding_down = True
            self._run.recorder.emit(dataclasses.replace(cut, line=self.site.line))
        index, self.leap, self.lap = self._passes - cut.iterations, 0, self.lap if not self._frame else None
        if index < len(cut.later):
            if cut.length == self._stated_length():
                self.leap = cut.later[index] - self._passes - self.lead
                self.lead += self.leap
            if index == len(cut.later) - 1:
                self.lap = Lap([] if self._is_shared else self._run.branches.pending(self.site))
            elif index == len(cut.later) - 2:
                self.lap = Lap(None if self._is_shared else self._run.branches.pending(self.site))
            return True
        if self.length != math.inf or not self.site.has_last_branch:
            return False
        self.is_leaving = True
        return index == len(cut.later) or not self.site.falls_through

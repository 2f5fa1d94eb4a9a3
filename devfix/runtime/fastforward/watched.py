"""Follows a running loop, and brings it to its end where it is cut."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable
from time import monotonic
from types import FrameType
from typing import Any

from devfix.runtime.core.faults import contained
from devfix.runtime.fastforward import lengths
from devfix.runtime.fastforward.cut_planner import CutPlanner
from devfix.runtime.fastforward.items import Fetch, item_at
from devfix.runtime.fastforward.loop import Lap, Loop, inside_forward
from devfix.runtime.fastforward.pace import WINDOW_SECONDS
from devfix.runtime.fastforward.ranks import Board, has_peers
from devfix.runtime.fastforward.shared_state import SharedState
from devfix.runtime.fastforward.sites import LoopSite
from devfix.trace.records import Cut

_FIRST_LOOK = 2


class WatchedLoop(Loop):
    def __init__(self, run: SharedState, site: LoopSite, frame: FrameType | None) -> None:
        """`frame` holds the loop's variables. A trainer's loop and a comprehension have none to read."""
        super().__init__(site)
        site.runs += 1
        self._run = run
        self._frame = frame
        self._work_before = run.activity.work
        self._entered = self._due = monotonic()
        self._planner: CutPlanner | None = None
        self._cut: Cut | None = None
        self._is_winding_down = False
        self._is_shared = has_peers()
        self._board: Board | None = None
        self._next_look = _FIRST_LOOK
        self._iterable: Any = None
        self._last: Fetch | None = None

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._frame = self._iterable = self._last = None
        if self._has_worked() and self._stack and self.passes > 2:
            self._stack[-1].has_inner_work = True
        if self._board:
            with self._board.locked():
                self._board.look_again_at(0)

    def iterate(self, iterable: Any) -> bool:
        self._iterable, self.length = iterable, lengths.length_of(iterable)
        self.target_counts = (lengths.enumerates if self.site.unpacks else lengths.counts_up)(iterable)
        self._work_before = self._run.activity.work
        return not lengths.lists_cases(iterable)

    def advance(self) -> bool:
        if self.passes == 1:
            self._has_worked()
            self._cut = self._run.cut_for(self.site, self.stated_length, is_shared=self._is_shared)
        if self._cut is None and self.passes:
            if self._is_shared and self.passes >= self._next_look:
                self._adopt(self._confer)
            elif (self.passes == 1 or not self._is_shared) and monotonic() >= self._due:
                self._adopt(self._decide)
        proceeds = self._cut is None or self.passes < self._cut.iterations or self._wind_down(self._cut)
        self.passes += 1
        return proceeds

    def last_item(self) -> Iterable[Any]:
        # A loader's workers and a progress bar end when nothing refers to their iterator.
        fetch, self._last, self._iterable = self._last, None, None
        return itertools.islice(fetch(), 1) if fetch else ()

    def repeats(self) -> float:
        if self._planner and self._planner.passes_left is not None:
            return max(1, self._planner.passes_left)
        return max(1, (self.stated_length or 0) - self.passes + 1) if self._cut is None else 1

    def _has_worked(self) -> bool:
        has_worked = self._run.activity.work > self._work_before
        self.site.works |= has_worked
        return has_worked

    def _adopt(self, find: Callable[[], Cut | None]) -> None:
        self._cut = contained(find, self._run.recorder.emit)()
        if self._cut:
            self._run.remember(self._cut)

    def _decide(self, earliest: int = 0) -> Cut | None:
        now = monotonic()
        self._due = now + WINDOW_SECONDS
        if not self._has_worked():
            return None
        self._planner = self._planner or CutPlanner(self._run, self.site, (now - self._entered) / self.passes)
        if not self._planner.is_long(self, self._frame):
            return None
        # Other ranks, and a trainer's end-of-epoch hooks, may hold tests that have not been seen here.
        expects_branches = self._is_shared or self.site.is_trainer
        start = max(self.passes, earliest)
        has_last = self._find_last() is not None
        return self._planner.plan(
            self, self._frame, start, expects_branches=expects_branches, has_last=has_last
        )

    def _find_last(self) -> Fetch | None:
        if self._iterable is None or (self.stated_length or 0) <= self.passes:
            return None
        find = contained(item_at, self._run.recorder.emit)
        fetch: Fetch | None = find(self._iterable, self.passes, (self.stated_length or 0) - 1)
        return fetch

    def _confer(self) -> Cut | None:
        self._next_look = self.passes + 1 + self.passes // 8
        self._board = board = self._board or Board(self._run.settings.parts_folder, self.site)
        with board.locked():
            if board.cut is None and monotonic() >= self._due and (cut := self._decide(board.earliest_cut)):
                board.post(cut)
            board.look_again_at(self._next_look)
            return board.cut

    def _wind_down(self, cut: Cut) -> bool:
        """Runs the cut's later passes, and then the last item, or the loop's own exit if it has one."""
        if not self._is_winding_down:
            if self.passes == self.length or inside_forward() or not (self._is_shared or self._has_worked()):
                return True
            self._is_winding_down = True
            # Before any pass is skipped or altered: whatever precedes this record, a full run does too.
            self._run.recorder.emit(dataclasses.replace(cut, line=self.site.line))
        index, self.leap = self.passes - cut.iterations, 0
        if index < len(cut.later):
            self._begin_later_pass(cut, index)
        if self.passes < cut.passes:
            is_last = cut.runs_last and self.passes == cut.passes - 1
            return not (is_last and self._jump_to_last(is_extra=index == len(cut.later)))
        if self.length != math.inf or not self.site.has_last_branch:
            return False
        self.is_leaving = True
        return index == len(cut.later) or not self.site.falls_through

    def _jump_to_last(self, *, is_extra: bool) -> bool:
        """A rank that cannot jump takes its next item, so that all make as many passes."""
        self._last = self._find_last()
        if is_extra:
            self.lap = None
        if self._last is None:
            return False
        self.target_counts = False
        # An inner loop's counter may run on through the outer one, past tests that were not foreseen.
        if is_extra and self._stack == [self]:
            self.leap = (self.stated_length or 0) - 1 - self.passes - self.lead
            self.lead += self.leap
        return True

    def _begin_later_pass(self, cut: Cut, index: int) -> None:
        if cut.length == self.stated_length:
            self.leap = cut.later[index] - self.passes - self.lead
            self.lead += self.leap
        laps_left = len(cut.later) - index
        if laps_left <= 2 and not self._is_shared:
            self.lap = Lap(self._run.branches.pending(self.site))
        elif laps_left <= 2:
            # A branch may hold a collective, so what one rank alone has pending cannot decide it.
            self.lap = Lap(None if laps_left == 2 else [])

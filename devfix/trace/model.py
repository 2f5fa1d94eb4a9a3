"""A trace in memory."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from devfix.common.device_names import is_gpu
from devfix.trace.records import (
    MISSING_GPU,
    Crash,
    Lifting,
    Lines,
    MadeUp,
    Mismatch,
    OpenCheckpoints,
    Outcome,
    Placement,
    Progress,
    Record,
    Scope,
    Visit,
)

R = TypeVar("R", bound=Record)


class Trace:
    """Distinct records in the order first seen. Build one from several to merge them."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.records: tuple[Record, ...] = tuple(
            dict.fromkeys(record for record in records if not isinstance(record, Progress | OpenCheckpoints))
        )
        self._by_kind: dict[type, list[Any]] = {}

    def __iter__(self) -> Iterator[Record]:
        return iter(self.records)

    def all(self, kind: type[R]) -> list[R]:
        if kind not in self._by_kind:
            self._by_kind[kind] = [record for record in self.records if isinstance(record, kind)]
        return list(self._by_kind[kind])

    @cached_property
    def placements(self) -> dict[str, Placement]:
        return {placement.id: placement for placement in self.all(Placement)}

    @cached_property
    def scopes(self) -> dict[str, Scope]:
        return {scope.id: scope for scope in self.all(Scope)}

    @cached_property
    def lines(self) -> frozenset[tuple[str, int]]:
        """Each path and line where a statement began to run. To ask about code, use `analysis/coverage`."""
        return frozenset((each.path, number) for each in self.all(Lines) for number in each.numbers)

    def chain(self, origin: str) -> list[Placement]:
        """The placements that led to `origin`, latest first."""
        steps: dict[str, Placement] = {}
        while origin in self.placements and origin not in steps:
            steps[origin] = self.placements[origin]
            origin = steps[origin].parent
        return list(steps.values())

    @property
    def status(self) -> int:
        return next((outcome.status for outcome in self.all(Outcome) if outcome.status), 0)

    @property
    def stopped(self) -> str:
        return next((outcome.stopped for outcome in self.all(Outcome) if outcome.stopped), "")

    @property
    def succeeded(self) -> bool:
        return bool(self.all(Outcome)) and not self.status and not self.stopped

    @property
    def crash(self) -> Crash | None:
        """The one that says most of why the program failed. Other processes may only pass it on."""
        return min(self.all(Crash), key=lambda each: (each.is_echo, not each.frames), default=None)

    @cached_property
    def is_lifted(self) -> bool:
        return bool(self.all(Lifting))

    @cached_property
    def is_made_up(self) -> bool:
        return bool(self.all(MadeUp))

    @property
    def lacks_gpu(self) -> bool:
        return any(each.kind in MISSING_GPU for each in self.all(Mismatch))

    @property
    def touched_gpu(self) -> bool:
        has_mismatch = any(each.kind != "no-gpu" for each in self.all(Mismatch))
        return has_mismatch or any(is_gpu(visit.device) for visit in self.all(Visit))

"""Finds lost writes: those that a tensor sees in one version and not in the other, as one has a copy."""

from dataclasses import dataclass, field

from devfix.safety.symbolic.logic import FALSE, TRUE, Condition, any_of
from devfix.safety.symbolic.run import Doubt, Run, Source

_LOST = "this writes in place, and with the edit a copy and its original would no longer both change"


@dataclass(eq=False)
class Storage:
    is_shared: bool = False
    """Code that is not followed may read it at any time."""
    writes: list["_Write"] = field(default_factory=list)


@dataclass(eq=False)
class Memory:
    """The storages that a tensor may have, and when."""

    storages: dict[Storage, Condition]
    since: int
    """The time up to which it is known to have seen the same writes in both versions."""

    @classmethod
    def own(cls, run: Run, *, is_shared: bool = False) -> "Memory":
        return cls({Storage(is_shared): TRUE}, run.clock)

    def where(self, condition: Condition, otherwise: "Memory") -> "Memory":
        storages = {each: guard & ~condition for each, guard in otherwise.storages.items()}
        for each, guard in self.storages.items():
            storages[each] = storages.get(each, FALSE) | (guard & condition)
        return Memory(
            {each: guard for each, guard in storages.items() if guard}, max(self.since, otherwise.since)
        )

    @property
    def is_shared(self) -> bool:
        return any(each.is_shared for each in self.storages)

    @property
    def is_changed(self) -> bool:
        return any(each.changed for each in self.storages.values())

    def write(self, run: Run) -> None:
        run.clock += 1
        write = _Write(self, run.here, run.clock, run.at)
        for storage, guard in self.storages.items():
            storage.writes.append(write)
            if storage.is_shared:
                run.doubt(guard.changed, _LOST, "corrupts")

    def overlap(self, other: "Memory") -> Condition:
        return any_of(guard & other.storages.get(each, FALSE) for each, guard in self.storages.items())

    def catch_up(self, run: Run, copy: "Memory") -> None:
        """The writes to the copy have now reached this one."""
        for write in (write for storage in self.storages for write in storage.writes):
            if not write.memory.overlap(self).new & ~write.memory.overlap(copy).new:
                write.condition &= ~run.here.new

    def read(self, run: Run) -> None:
        later = (write for storage in self.storages for write in storage.writes if write.time > self.since)
        for write in dict.fromkeys(later):
            if write.memory is self or not (self.is_changed or write.memory.is_changed):
                continue
            if lost := (self.overlap(write.memory).changed & write.condition & run.here).new:
                run.doubts.append(Doubt(lost, write.at, _LOST, "corrupts"))


@dataclass(eq=False)
class _Write:
    memory: Memory
    condition: Condition
    time: int
    at: Source

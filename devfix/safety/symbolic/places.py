"""Where a tensor is, and the machine that the program may run on."""

from typing import NamedTuple

from devfix.safety.symbolic.logic import FALSE, TRUE, Condition, Logic, choose


class Place(NamedTuple):
    """Two bits: the CPU or one of three GPUs, which is enough to show any two places apart from a third."""

    high: Condition
    low: Condition

    @property
    def is_gpu(self) -> Condition:
        return self.high | self.low

    @property
    def changed(self) -> Condition:
        return self.high.changed | self.low.changed

    def differs(self, other: "Place") -> Condition:
        return (self.high ^ other.high) | (self.low ^ other.low)

    def where(self, condition: Condition, otherwise: "Place") -> "Place":
        return Place(choose(condition, self.high, otherwise.high), choose(condition, self.low, otherwise.low))


CPU = Place(FALSE, FALSE)
_GPUS = (Place(FALSE, TRUE), Place(TRUE, FALSE), Place(TRUE, TRUE))


class Machine:
    def __init__(self, logic: Logic) -> None:
        self._logic = logic
        self.has_gpu = logic.fresh()
        self._numbered = {0: (_GPUS[0], self.has_gpu)}
        self.current = _GPUS[0]
        """The GPU that `"cuda"` means."""
        self.default = CPU
        """Where a factory with no `device` puts its result."""

    def gpu(self, index: int) -> tuple[Place, Condition]:
        """With the condition that the machine has it."""
        if index not in self._numbered:
            count = len(self._numbered)
            place = _GPUS[count] if count < len(_GPUS) else self.some_gpu()
            self._numbered[index] = place, self.has_gpu & self._logic.fresh()
        return self._numbered[index]

    def some_gpu(self) -> Place:
        high = self._logic.fresh()
        return Place(high, ~high | self._logic.fresh())

"""What each operation implies about its operands, given that it worked."""

import ast
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

_ABOUT_A_VALUE = ("on_gpu", "is_tensor", "has_dimensions")


class Fact:
    """Something that may be shown about a value, such as that it is on the GPU."""


@dataclass(eq=False)
class Condition:
    """One pass of a loop, or one outcome of a test. A `guard` is a `try`, or a test that is about devices.

    `together` is that a module's layers are on one device.
    """

    kind: Literal["loop", "test", "guard", "together"]


@dataclass(eq=False)
class Value:
    on_gpu: Fact = field(default_factory=Fact)
    """For a device, that it names the GPU. Values that are on one device by their making share this."""
    is_tensor: Fact = field(default_factory=Fact)
    has_dimensions: Fact = field(default_factory=Fact)
    """A number, or a CPU tensor with no dimensions, goes with a tensor on any device."""
    exists: Fact = field(default_factory=Fact)
    """For an attribute, that reading it cannot raise."""
    kind: Literal["", "device", "layer", "recurrent"] = ""
    is_moved: bool = False
    """Then it is a tensor if it is an operand, and not a module or a batch of the project's."""
    of_class: ast.ClassDef | None = None
    fields: dict[str, "Value"] = field(default_factory=dict)
    items: Sequence["Value"] = ()
    """Of a tuple or a list that is written out."""
    each: "Value | None" = None
    """What every item is, as for `chunk`."""


@dataclass(eq=False)
class Carried:
    """The variables that a loop hands from one pass to the next."""

    facts: list[tuple[Fact, Fact, Fact]]
    """Each as it is before the loop, at the start of any pass, and at the end of that pass."""
    whole_pass: frozenset[Condition]
    """What holds in each pass that another follows."""


def facts_about(value: Value) -> list[Fact]:
    return [getattr(value, name) for name in _ABOUT_A_VALUE]


class Facts:
    def __init__(self) -> None:
        self.conditions: frozenset[Condition] = frozenset()
        """Those under which the code that is being read runs."""
        self._rules: list[tuple[Sequence[Fact], Fact, frozenset[Condition]]] = []
        self._waiting: dict[Fact | None, list[int]] = defaultdict(list)
        self.loops: list[Carried] = []
        self._kept = functools.cache(self._find_kept)

    def learn(self, premises: Sequence[Fact], *conclusions: Fact, is_definition: bool = False) -> None:
        """A definition is about a new value, so it holds wherever that exists."""
        triggers: Sequence[Fact | None] = premises or [None]
        for conclusion in conclusions:
            for premise in triggers:
                self._waiting[premise].append(len(self._rules))
            self._rules.append((premises, conclusion, frozenset() if is_definition else self.conditions))

    def following(self, given: Iterable[Fact], holds: Callable[[Condition], bool]) -> set[Fact]:
        """`given` must hold in every pass of a loop, as the device of a hard-coded tensor does."""
        always = frozenset(given)
        known = self._extended(set(), [None, *always], holds)
        for loop in self.loops:
            if at_first := frozenset(start for before, start, _ in loop.facts if before in known):
                self._extended(known, [*self._kept(loop, always, at_first)], holds)
        return known

    def _find_kept(self, loop: Carried, always: frozenset[Fact], assumed: frozenset[Fact]) -> frozenset[Fact]:
        """By induction. An earlier pass may have taken other branches, so it shows only what all do."""
        shown = self._extended(set(), [None, *always, *assumed], loop.whole_pass.__contains__)
        kept = assumed.intersection(start for _, start, end in loop.facts if end in shown)
        return kept if kept == assumed or not kept else self._kept(loop, always, kept)

    def _extended(
        self, known: set[Fact], pending: list[Fact | None], holds: Callable[[Condition], bool]
    ) -> set[Fact]:
        known.update(filter(None, pending))
        while pending:
            for index in self._waiting[pending.pop()]:
                premises, conclusion, conditions = self._rules[index]
                if conclusion not in known and known.issuperset(premises) and all(map(holds, conditions)):
                    known.add(conclusion)
                    pending.append(conclusion)
        return known

    def tensor(self, on_gpu: Fact | None = None, *, has_dimensions: bool) -> Value:
        made = Value(on_gpu or Fact())
        self.learn([], made.is_tensor, *[made.has_dimensions] * has_dimensions, is_definition=True)
        return made

    def combined(self, operands: Sequence[Value], *needs: Fact, keeps_dimensions: bool = True) -> Value:
        """The result of an operation that takes no mix of devices, provided that `needs` hold."""
        made = Value()
        for each in operands:
            self.learn(needs, *[each.is_tensor] * each.is_moved)
            self.learn([*needs, each.is_tensor], made.is_tensor, is_definition=True)
            self.learn([*needs, each.on_gpu, each.is_tensor], made.on_gpu, is_definition=True)
            self.learn([*needs, made.on_gpu, each.has_dimensions], each.on_gpu, each.is_tensor)
            if keeps_dimensions:
                self.learn([*needs, each.has_dimensions], made.has_dimensions, is_definition=True)
        return made

    def part_of(self, whole: Value, part: Value) -> Value:
        """They are on one device if the whole is a tensor, and not a list or some other object."""
        self.learn([whole.is_tensor, whole.on_gpu], part.on_gpu, is_definition=True)
        self.learn([whole.is_tensor, part.on_gpu], whole.on_gpu)
        if part.kind != "device":
            self.learn([whole.is_tensor], part.is_tensor, is_definition=True)
            self.learn([whole.has_dimensions, part.is_tensor], whole.is_tensor)
        return part

    def alike(self, one: Value, other: Value) -> None:
        for name in _ABOUT_A_VALUE:
            self.learn([getattr(one, name)], getattr(other, name))
            self.learn([getattr(other, name)], getattr(one, name))

    def either(self, ways: Sequence[tuple[Value, frozenset[Condition]]]) -> Value:
        """What a variable holds after branches, of which each ran under its conditions."""
        values = [value for value, _ in ways]
        if all(each is values[0] for each in values):
            return values[0]
        made, outer = Value(), self.conditions
        if all(each.on_gpu is values[0].on_gpu for each in values):
            made.on_gpu = values[0].on_gpu
        if len({(each.kind, each.of_class) for each in values}) == 1:
            made.kind, made.of_class = values[0].kind, values[0].of_class
        for name in _ABOUT_A_VALUE:
            self.learn([getattr(each, name) for each in values], getattr(made, name), is_definition=True)
            for value, self.conditions in ways:
                self.learn([getattr(made, name)], getattr(value, name))
        self.conditions = outer
        return made

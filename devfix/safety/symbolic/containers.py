"""Lists, tuples and dicts."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from devfix.safety.symbolic.constants import NONE, Constant, Device, literal, written
from devfix.safety.symbolic.logic import FALSE, TRUE, Condition, any_of, constant
from devfix.safety.symbolic.operators import operands_in
from devfix.safety.symbolic.run import Arguments, Atom, Items, Run, Value, either, exists, just, only, union

CACHED = "a cache would hand the moved tensor to callers on other devices"
_ALSO = {"list": ("Sequence", "Iterable"), "tuple": ("Sequence", "Iterable"), "dict": ("Mapping", "Iterable")}


@dataclass(eq=False)
class Container(Atom):
    kind: str
    entries: dict[Atom, Value] = field(default_factory=dict)
    """By key. Those of a sequence are its positions."""
    is_exact: bool = True
    """Whether the keys are right. If not, any key may give any entry."""
    default: Value | None = None
    """What makes the missing entries of a `defaultdict`."""
    born: Condition = TRUE
    is_copied: bool = False
    """An edit makes a second one, which would miss later changes."""
    is_global: bool = False
    is_searched: bool = False
    """The program asks whether it has a key, as it would ask a cache."""

    def has(self, run: Run, name: str) -> Condition:
        return constant(any(hasattr(each, name) for each in (list, dict, set, deque)))

    def attribute(self, run: Run, name: str) -> Value:
        run.need_attribute(self.has(run, name), name, f"a {self.kind}")
        return just(Builtin(lambda run, arguments: self.call_method(run, name, arguments)))

    def is_a(self, run: Run, kind: Hashable) -> Condition:
        if self.kind == "index":
            return any_of(run.test(each, lambda atom: atom.is_a(run, kind)) for each in self.entries.values())
        return constant(kind == self.kind or kind in _ALSO.get(self.kind, ()))

    def truth(self, run: Run) -> Condition:
        return any_of(map(exists, self.entries.values()))

    def contents(self, run: Run) -> Iterable[Value]:
        return list(self.entries.values())

    def contains(self, run: Run, key: Atom) -> Condition:
        others = any_of(map(exists, self._maybe_under(key)))
        return exists(self.entries.get(key, {})) | (others & run.once((self, "in", key), run.logic.fresh))

    def _maybe_under(self, key: Atom) -> list[Value]:
        is_literal = isinstance(key, Constant) and self.is_exact
        return [
            value
            for other, value in self.entries.items()
            if other != key and not (is_literal and isinstance(other, Constant))
        ]

    def item(self, run: Run, key: Value) -> Value:
        return run.each(key, lambda atom: self._item(run, atom))

    def _item(self, run: Run, key: Atom) -> Value:
        if self.kind != "dict" and key.is_a(run, "slice") is TRUE:
            return sequence(run, self.kind, self._sliced(run, key))
        if self.kind != "dict" and self.is_exact and isinstance(key, Constant) and isinstance(key.value, int):
            key = Constant(key.value % max(len(self.entries), 1), int)
        own = self.entries.get(key, {}) if self.is_exact or self.kind == "dict" else {}
        if not run.here & ~exists(own):
            return own
        others = self._maybe_under(key) if self.kind == "dict" else list(self.entries.values())
        # Two lookups agree, as long as nothing was stored in between.
        found = run.once((self, key, *(tuple(each.items()) for each in others)), lambda: run.any_one(others))
        if self.default:
            with run.under(~self.contains(run, key)):
                self.set_item(run, just(key), run.call(self.default, Arguments()))
            own = self.entries.get(key, {})
        return either(exists(own), own, found)

    def _sliced(self, run: Run, key: Atom) -> Items:
        bounds = [written(each) for each in key.contents(run)]
        numbers = [each for each in bounds if isinstance(each, int | None)]
        if self.is_exact and len(numbers) == len(bounds):
            return Items(list(self.entries.values())[slice(*numbers)], is_exact=True)
        return Items([only(each, run.logic.fresh()) for each in self.entries.values()], is_exact=False)

    def set_item(self, run: Run, key: Value, value: Value) -> None:
        run.may_fail(constant(self.kind == "tuple"), "a tuple cannot be changed")
        self._change(run)
        if self.is_global and self.is_searched and not _names_device(run, key):
            for each in operands_in(run, [value]):
                run.doubt(each.is_tensor & each.data.place.changed, CACHED, "may-fail")
        for atom, guard in run.narrow(key).items():
            with run.under(guard):
                if self.kind == "dict" or (self.is_exact and atom in self.entries):
                    self.entries[atom] = run.store(self.entries.get(atom), value)
                else:
                    is_slice = atom.is_a(run, "slice") is TRUE
                    self.add(run, run.items(value).values if is_slice else [value], is_exact=False)

    def add(self, run: Run, values: Iterable[Value], *, is_exact: bool = True) -> None:
        self._change(run)
        self.is_exact &= is_exact and run.here is self.born
        for value in list(values):
            self.entries[Constant(len(self.entries), int)] = (
                value if self.is_exact else run.store(None, value)
            )

    def items(self, run: Run) -> Items:
        return self._view(run, "keys" if self.kind == "dict" else "values")

    def _view(self, run: Run, name: str) -> Items:
        def row(key: Atom, value: Value) -> Value:
            pair = sequence(run, "tuple", Items([just(key), value], is_exact=True))
            return value if name == "values" else only(just(key) if name == "keys" else pair, exists(value))

        values = [row(key, value) for key, value in self.entries.items() if exists(value) & run.here]
        is_exact = self.is_exact and all(isinstance(each, Constant) for each in self.entries)
        return Items(values, is_exact)

    def call_method(self, run: Run, name: str, arguments: Arguments) -> Value:
        first = arguments.get(0) or {}
        match name:
            case "append" | "add" | "appendleft" | "insert":
                self.add(run, arguments.positional[-1:], is_exact=name == "append")
            case "extend" | "update" if self.kind != "dict":
                values, is_exact = run.items(first)
                self.add(run, values, is_exact=is_exact)
            case "update":
                self.update(run, arguments)
            case "keys" | "values" | "items":
                return sequence(run, "list", self._view(run, name))
            case "get" | "pop" | "setdefault" if self.kind == "dict":
                self.is_searched = True
                is_in = run.test(first, lambda key: self.contains(run, key))
                found = either(
                    is_in, self.item(run, first), arguments.get(1) or (NONE if name != "pop" else {})
                )
                if name == "setdefault":
                    self.set_item(run, first, found)
                elif name == "pop":
                    self.forget(run)
                return found
            case "pop" | "popleft" | "popitem":
                found = run.any_one(self._view(run, "items" if name == "popitem" else "values").values)
                self.forget(run)
                return found
            case "clear" | "remove" | "discard" | "sort" | "reverse" | "move_to_end":
                self.forget(run)
            case "copy":
                return self.mapped(run, lambda each: each)
            case _:
                run.need_attribute(self.has(run, name), name, f"a {self.kind}")
                run.conclude((~self.has(run, name),), run.facts)
                return run.unknown("plain" if self.has(run, name) else "any")
        return NONE

    def update(self, run: Run, arguments: Arguments) -> None:
        for source in (*arguments.positional, *([arguments.spread] if arguments.spread else [])):
            is_dict = run.test(source, lambda atom: atom.has(run, "keys") & ~atom.is_a(run, "list"))
            pairs = run.each(only(source, is_dict), lambda atom: atom.call_method(run, "items", Arguments()))
            for pair in run.items(union([pairs, only(source, ~is_dict)])).values:
                with run.under(exists(pair)):
                    self.set_item(run, run.item(pair, literal(0)), run.item(pair, literal(1)))
        for name, value in arguments.named.items():
            self.set_item(run, literal(name), value)

    def forget(self, run: Run) -> None:
        """Any entry may be gone, or in another position."""
        self.is_exact &= self.kind == "dict"
        is_gone = run.here & run.logic.fresh()
        self.entries = {key: only(value, ~is_gone) for key, value in self.entries.items()}

    def mapped(self, run: Run, change: Callable[[Value], Value], kind: str = "") -> Value:
        entries = {key: change(value) for key, value in self.entries.items()}
        return just(Container(kind or self.kind, entries, self.is_exact, self.default, run.here))

    def escape(self, run: Run) -> None:
        run.escape(*self.entries.values())

    def fused(self, run: Run, new: Atom) -> Atom | None:
        if not isinstance(new, Container) or new.kind != self.kind:
            return None
        if list(new.entries) != list(self.entries):
            return None
        entries = {key: either(run.patched, new.entries[key], old) for key, old in self.entries.items()}
        self.is_copied = True
        return Container(self.kind, entries, self.is_exact and new.is_exact, born=FALSE, is_copied=True)

    def _change(self, run: Run) -> None:
        reason = f"this changes a {self.kind} of which the edit makes a copy"
        run.doubt(constant(self.is_copied), reason, "may-corrupt")


@dataclass(eq=False)
class Builtin(Atom):
    """A function whose behaviour is written here."""

    action: Callable[[Run, Arguments], Value]

    def call(self, run: Run, arguments: Arguments) -> Value:
        return self.action(run, arguments)

    def escape(self, run: Run) -> None:
        run.call_for_anyone(self)


def _names_device(run: Run, key: Value) -> bool:
    parts = (part for atom in key for each in atom.contents(run) for part in each)
    return any(isinstance(each, Device) for each in (*key, *parts))


def sequence(run: Run, kind: str, items: Items) -> Value:
    made = Container(kind, born=run.here, is_exact=items.is_exact)
    made.entries = {Constant(position, int): value for position, value in enumerate(items.values)}
    return just(made)


def tuple_of(run: Run, *values: Value) -> Value:
    return sequence(run, "tuple", Items(list(values), is_exact=True))


def map_nested(run: Run, value: Value, change: Callable[[Atom], Value], depth: int = 4) -> Value:
    """Makes new containers, with `change` applied to all else in them."""

    def one(atom: Atom) -> Value:
        if isinstance(atom, Container) and depth:
            return atom.mapped(run, lambda each: map_nested(run, each, change, depth - 1))
        return change(atom)

    return run.each(value, one)

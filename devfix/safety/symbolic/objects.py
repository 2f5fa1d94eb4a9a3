"""The project's classes and their instances."""

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, field
from typing import cast

from devfix.safety.symbolic.constants import NONE, Constant, literal, written
from devfix.safety.symbolic.containers import Container
from devfix.safety.symbolic.logic import FALSE, TRUE, Condition, any_of, constant
from devfix.safety.symbolic.run import Arguments, Atom, Items, Run, Value, either, exists, just, only

_MOST_INSTANCES = 6


class Parent(Atom):
    """A class of a library, which the project's classes may extend."""

    def new_instance(self, run: Run, kind: "Class") -> "Instance | None":
        """None if it adds nothing to a plain class."""
        return Instance(kind, run.unknown())


@dataclass(eq=False)
class Class(Atom):
    bases: list[Atom] = field(default_factory=list)
    members: dict[str, Value] = field(default_factory=dict)
    declared: list[str] = field(default_factory=list)
    """The annotated names, which are the fields of a dataclass or a named tuple."""
    is_record: bool = False

    @property
    def lineage(self) -> list["Class"]:
        found = [self, *(each for base in self.bases if isinstance(base, Class) for each in base.lineage)]
        return list(reversed(dict.fromkeys(reversed(found))))

    @property
    def field_names(self) -> list[str]:
        return list(dict.fromkeys(name for each in reversed(self.lineage) for name in each.declared))

    def find(self, name: str, after: "Class | None" = None) -> Value:
        lineage = self.lineage
        found: Value = {}
        for each in reversed(lineage[lineage.index(after) + 1 :] if after in lineage else lineage):
            own = each.members.get(name, {})
            found = either(exists(own), own, found)
        return found

    def attribute(self, run: Run, name: str) -> Value:
        found = run.each(self.find(name), lambda atom: atom.bound(run, {}, just(self)))
        if not run.here & ~exists(found):
            return found
        if name == "__name__":
            return run.once((self, name), lambda: run.unknown("plain"))
        # A library's class method, such as `apply` or `from_pretrained`, goes on to use the class.
        run.escape(just(self))
        return either(exists(found), found, super().attribute(run, name))

    def set_attribute(self, run: Run, name: str, value: Value) -> None:
        self.members[name] = run.store(self.members.get(name), value)

    def call(self, run: Run, arguments: Arguments) -> Value:
        instance = self.allocate(run)
        if self.find("__new__"):
            run.escape(self.find("__new__"))
        instance.call_method(run, "__init__", arguments)
        for name in filter(self.find, run.after_init):
            run.escape(instance.member(run, name))
        return just(instance)

    def allocate(self, run: Run) -> "Instance":
        outside = (base for each in self.lineage for base in each.bases if not isinstance(base, Class))
        parents = (base if isinstance(base, Parent) else Parent() for base in outside)
        instance = next(filter(None, (each.new_instance(run, self) for each in parents)), None) or Instance(
            self
        )
        instance.born = run.here.old | run.here.new
        run.once(self, list[Instance]).append(instance)
        if instance.base:
            run.later[instance] = lambda: instance.used_by_anyone(run)
        return instance

    def escape(self, run: Run) -> None:
        run.later[self] = lambda: run.escape(
            self.call(run, Arguments(spread=run.unknown(), is_anything=True))
        )


@dataclass(eq=False)
class Instance(Atom):
    kind: Class
    base: Value | None = None
    """What it inherits from a library's class that is not known."""
    fields: Container = field(default_factory=lambda: Container("dict"))
    born: Condition = TRUE

    def own(self, run: Run, name: str) -> Value:
        return only(self.fields.item(run, literal(name)), self.fields.contains(run, Constant(name, str)))

    def member(self, run: Run, name: str, after: Class | None = None) -> Value:
        return run.each(
            self.kind.find(name, after), lambda atom: atom.bound(run, just(self), just(self.kind))
        )

    def attribute(self, run: Run, name: str) -> Value:
        if name in ("__dict__", "__class__"):
            return just(self.fields if name == "__dict__" else self.kind)
        found = self.own(run, name)
        for look in self.member, self.inherited:
            with run.under(~exists(found)):
                found = either(exists(found), found, look(run, name)) if run.here else found
        return found

    def inherited(self, run: Run, name: str) -> Value:
        if self.kind.find("__getattr__"):
            return run.call(self.member(run, "__getattr__"), Arguments([literal(name)]))
        if self.base:
            return run.attribute(self.base, name)
        run.need_attribute(FALSE, name, "an object")
        return run.once((self, name), run.unknown)

    def has(self, run: Run, name: str) -> Condition:
        is_dynamic = self.base or self.kind.find("__getattr__")
        found = self.fields.contains(run, Constant(name, str)) | exists(self.kind.find(name))
        return found | (super().has(run, name) if is_dynamic else FALSE)

    def set_attribute(self, run: Run, name: str, value: Value) -> None:
        setters = [each for each in self.kind.find(name) if isinstance(each, Property) and each.setter]
        if setters and setters[0].setter:
            run.call(setters[0].setter, Arguments([just(self), value]))
            return
        if self.kind.find("__setattr__"):
            run.escape(value)
        self.fields.set_item(run, literal(name), value)

    def call_method(self, run: Run, name: str, arguments: Arguments) -> Value:
        is_written = self.fields.contains(run, Constant(name, str)) | exists(self.kind.find(name))
        found = []
        with run.under(is_written):
            found.append(run.call(self.attribute(run, name), arguments) if run.here else {})
        with run.under(~is_written):
            found.append(self.inherited_method(run, name, arguments) if run.here else {})
        return either(is_written, *found)

    def inherited_method(self, run: Run, name: str, arguments: Arguments) -> Value:
        if name == "__init__" and any(each.is_record for each in self.kind.lineage):
            return self._fill(run, arguments)
        if name == "_replace":
            return self.replaced(run, arguments.named)
        if name == "_asdict":
            return self.fields.mapped(run, lambda each: each)
        if name == "__init__" or (self.base and name.startswith("__")):
            return Atom.call(self, run, arguments)
        return run.call(self.inherited(run, name), arguments)

    def _fill(self, run: Run, arguments: Arguments) -> Value:
        for position, name in enumerate(self.kind.field_names):
            default = run.each(
                self.kind.find(name), lambda atom: atom.bound(run, just(self), just(self.kind))
            )
            value = arguments.get(position, name) or run.any_one([default, arguments.spread or {}])
            self.set_attribute(run, name, value or run.unknown())
        return (
            self.call_method(run, "__post_init__", Arguments()) if self.kind.find("__post_init__") else NONE
        )

    def replaced(self, run: Run, changes: dict[str, Value]) -> Value:
        made = self.kind.allocate(run)
        made.fields.entries = self.fields.entries | {
            Constant(name, str): each for name, each in changes.items()
        }
        return just(made)

    def call(self, run: Run, arguments: Arguments) -> Value:
        return self.call_method(run, "__call__", arguments)

    @property
    def _is_tuple(self) -> bool:
        return not self.base and bool(self.kind.field_names) and not self.kind.find("__getitem__")

    def item(self, run: Run, key: Value) -> Value:
        if self._is_tuple:
            values, position = list(self.fields.entries.values()), written(key)
            is_known = isinstance(position, int) and position in range(len(values))
            return values[cast(int, position)] if is_known else run.any_one(values)
        return self.call_method(run, "__getitem__", Arguments([key]))

    def set_item(self, run: Run, key: Value, value: Value) -> None:
        self.call_method(run, "__setitem__", Arguments([key, value]))

    def items(self, run: Run) -> Items:
        is_iterator = bool(self.kind.find("__next__"))
        if self.kind.find("__iter__") and not is_iterator:
            return run.items(self.call_method(run, "__iter__", Arguments()))
        if self._is_tuple:
            return Items(list(self.fields.entries.values()), is_exact=True)

        def draw() -> Value:
            if is_iterator:
                return self.call_method(run, "__next__", Arguments())
            return self.item(run, run.unknown("plain"))

        return Items([draw(), only(draw(), run.logic.fresh())], is_exact=False)

    def truth(self, run: Run) -> Condition:
        is_sized = self.base or self.kind.find("__len__") or self.kind.find("__bool__")
        return run.logic.fresh() if is_sized else TRUE

    def is_a(self, run: Run, kind: Hashable) -> Condition:
        if kind in self.kind.lineage:
            return TRUE
        is_possible = isinstance(kind, str) and kind != "NoneType" and (self.base or self._is_tuple)
        return run.once((self, kind), run.guess) if is_possible and kind != "Tensor" else FALSE

    def contents(self, run: Run) -> Iterable[Value]:
        return list(self.fields.entries.values())

    def around(self, run: Run, body: Callable[[Value], None]) -> None:
        body(self.call_method(run, "__enter__", Arguments()))
        self.call_method(run, "__exit__", Arguments([NONE, NONE, NONE]))

    def escape(self, run: Run) -> None:
        self.fields.escape(run)
        run.later[self] = lambda: self.used_by_anyone(run)

    def used_by_anyone(self, run: Run) -> None:
        self.escape(run)
        # A method may make ever more instances.
        used = run.once((self.kind, "used"), list[Instance])
        used.append(self)
        if run.is_finishing and len(used) > _MOST_INSTANCES:
            return
        names = dict.fromkeys(name for each in self.kind.lineage for name in each.members)
        for name in names:
            if name != "__init__" and (not name.startswith("_") or name.endswith("__") or self.base):
                with run.under(self.born & run.logic.fresh()):
                    run.escape(self.member(run, name))
        self.fields.escape(run)


@dataclass(eq=False)
class Super(Atom):
    instance: Value
    after: Class

    def call_method(self, run: Run, name: str, arguments: Arguments) -> Value:
        def call(atom: Atom) -> Value:
            if not isinstance(atom, Instance):
                return Atom.call(self, run, arguments)
            method = atom.member(run, name, self.after)
            return run.call(method, arguments) if method else atom.inherited_method(run, name, arguments)

        return run.each(self.instance, call)


@dataclass(eq=False)
class Property(Atom):
    getter: Value
    setter: Value | None = None

    def bound(self, run: Run, instance: Value, owner: Value) -> Value:
        return run.call(self.getter, Arguments([instance])) if instance else just(self)

    def call_method(self, run: Run, name: str, arguments: Arguments) -> Value:
        return just(Property(self.getter, arguments.get(0)) if name == "setter" else self)


@dataclass(eq=False)
class Method(Atom):
    """A function that gets its instance, its class or nothing as the first argument."""

    function: Value
    first: str = "instance"

    def bound(self, run: Run, instance: Value, owner: Value) -> Value:
        first = {"instance": instance, "class": owner}.get(self.first)
        return partial(self.function, Arguments([first])) if first else self.function

    def call(self, run: Run, arguments: Arguments) -> Value:
        return run.call(self.function, arguments)

    def escape(self, run: Run) -> None:
        run.escape(self.function)


@dataclass(eq=False)
class _Partial(Atom):
    function: Value
    given: Arguments

    def call(self, run: Run, arguments: Arguments) -> Value:
        both = arguments.after(*self.given.positional)
        both.named, both.spread = self.given.named | arguments.named, self.given.spread or arguments.spread
        return run.call(self.function, both)

    def is_a(self, run: Run, kind: Hashable) -> Condition:
        return constant(kind == "Callable")

    def escape(self, run: Run) -> None:
        # Each lookup of a method makes another of these.
        first = run.once(
            (_Partial, *(atom for each in (self.function, *self.given.all) for atom in each)), lambda: self
        )
        run.call_for_anyone(first)


def partial(function: Value, given: Arguments) -> Value:
    return just(_Partial(function, given))


def is_instance(run: Run, value: Value, kinds: Collection[Hashable]) -> Condition:
    return run.test(value, lambda atom: any_of(atom.is_a(run, kind) for kind in kinds))

"""Decorators, records and copies."""

from dataclasses import dataclass

from devfix.safety.symbolic.constants import NONE, Constant, written
from devfix.safety.symbolic.containers import Builtin, Container
from devfix.safety.symbolic.logic import all_of
from devfix.safety.symbolic.modules import deep_copy
from devfix.safety.symbolic.objects import Class, Instance, Method, Property, partial
from devfix.safety.symbolic.operations import equal
from devfix.safety.symbolic.python_calls.registry import ACTIONS, does, first_of
from devfix.safety.symbolic.run import Arguments, Atom, Run, Value, either, exists, just, only
from devfix.safety.symbolic.things import Thing

ACTIONS.update(
    {
        "property": lambda _, arguments: just(Property(first_of(arguments), arguments.get(1))),
        "staticmethod": lambda _, arguments: just(Method(first_of(arguments), "nothing")),
        "classmethod": lambda _, arguments: just(Method(first_of(arguments), "class")),
        "functools.partial": lambda _, arguments: partial(first_of(arguments), arguments.rest),
        "functools.cached_property": lambda run, arguments: just(Property(_cached(run, arguments))),
        "copy.deepcopy": lambda run, arguments: deep_copy(run, first_of(arguments)),
    }
)


@does("functools.cache", "functools.lru_cache")
def _cached(run: Run, arguments: Arguments) -> Value:
    function = first_of(arguments)
    if not function or any(isinstance(each, Constant | Thing) for each in function):
        return just(Builtin(_cached))
    earlier: list[tuple[list[Value], Value]] = []

    def call(run: Run, given: Arguments) -> Value:
        result = run.call(function, given)
        for values, stored in earlier:
            is_same = all_of(equal(run, *pair) for pair in zip(values, given.all, strict=False))
            result = either(is_same & exists(stored), stored, result)
        earlier.append((given.all, only(result, run.here)))
        return result

    return just(Method(just(Builtin(call))))


@does("dataclasses.dataclass")
def _dataclass(run: Run, arguments: Arguments) -> Value:
    for each in first_of(arguments):
        if isinstance(each, Class):
            each.is_record = True
    return first_of(arguments) or just(Builtin(_dataclass))


@does("dataclasses.field")
def _field(run: Run, arguments: Arguments) -> Value:
    factory = arguments.get(None, "default_factory")
    return just(_Factory(factory)) if factory else arguments.get(None, "default") or NONE


@dataclass(eq=False)
class _Factory(Atom):
    make: Value

    def bound(self, run: Run, instance: Value, owner: Value) -> Value:
        return run.call(self.make, Arguments())


@does("dataclasses.replace", "copy.copy")
def _replace(run: Run, arguments: Arguments) -> Value:
    def copy(atom: Atom) -> Value:
        if isinstance(atom, Container):
            return atom.mapped(run, lambda each: each)
        return atom.replaced(run, arguments.named) if type(atom) is Instance else atom.call(run, arguments)

    return run.each(first_of(arguments), copy)


@does("collections.namedtuple")
def _namedtuple(run: Run, arguments: Arguments) -> Value:
    given = arguments.get(1, "field_names") or {}
    text = written(given)
    fields = (
        text.replace(",", " ").split() if isinstance(text, str) else map(written, run.items(given).values)
    )
    return just(Class(declared=list(map(str, fields)), is_record=True))


@does("types.SimpleNamespace", "argparse.Namespace")
def _namespace(run: Run, arguments: Arguments) -> Value:
    made = Instance(Class())
    made.fields.update(run, arguments)
    return just(made)

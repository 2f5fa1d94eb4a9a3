"""Python's built-in functions, and those of its standard library that pass values on."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from devfix.safety.symbolic import operators
from devfix.safety.symbolic.constants import NONE, Constant, flag, literal, plain_result, written
from devfix.safety.symbolic.containers import Builtin, Container, sequence, tuple_of
from devfix.safety.symbolic.logic import FALSE, TRUE, all_of
from devfix.safety.symbolic.modules import deep_copy
from devfix.safety.symbolic.objects import Class, Instance, Method, Parent, Property, is_instance, partial
from devfix.safety.symbolic.operations import arithmetic, equal
from devfix.safety.symbolic.run import Arguments, Atom, Items, Run, Value, either, exists, just, only
from devfix.safety.symbolic.things import Thing, Weights

Action = Callable[[Run, Arguments], Value]
ACTIONS: dict[str, Action] = {}
"""By full name."""


def _does(*names: str) -> Callable[[Action], Action]:
    def register(action: Action) -> Action:
        ACTIONS.update(dict.fromkeys(names, action))
        return action

    return register


def _first(arguments: Arguments) -> Value:
    return arguments.get(0, "iterable") or {}


@_does("print", "len", "str", "repr", "format", "float", "bool", "round", "hash", "id", "open")
@_does("callable", "ord", "chr", "divmod", "any", "all")
def _only_reads(run: Run, arguments: Arguments) -> Value:
    operators.read(run, arguments.all)
    return run.unknown("plain")


@_does("int")
def _int(run: Run, arguments: Arguments) -> Value:
    return plain_result(run, "int", *arguments.all)


@_does("exit", "quit", "sys.exit", "os._exit")
def _exit(run: Run, _: Arguments) -> Value:
    run.here = FALSE
    return NONE


@_does(
    "tqdm.tqdm", "tqdm.auto.tqdm", "typing.final", "typing.overload", "typing.override", "abc.abstractmethod"
)
def _same(run: Run, arguments: Arguments) -> Value:
    return _first(arguments) or run.unknown("plain")


@_does("typing.cast")
def _cast(run: Run, arguments: Arguments) -> Value:
    return arguments.get(1) or run.unknown()


@_does("functools.wraps")
def _wraps(run: Run, _: Arguments) -> Value:
    return just(Builtin(_same))


@_does("range", "tqdm.trange")
def _range(run: Run, arguments: Arguments) -> Value:
    bounds = [written(each) for each in arguments.positional]
    numbers = [each for each in bounds if isinstance(each, int)]
    known = range(*numbers) if len(numbers) == len(bounds) and all(numbers[2:]) else None
    if known is not None and len(known) <= 2:
        return sequence(run, "list", Items([literal(each) for each in known], is_exact=True))
    has_any = TRUE if known else run.truth(plain_result(run, "range", *arguments.positional))
    first, second = run.unknown("plain"), run.unknown("plain")
    has_more = TRUE if known else has_any & run.truth(plain_result(run, "longer", *arguments.positional))
    return sequence(run, "list", Items([only(first, has_any), only(second, has_more)], is_exact=False))


def _collects(kind: str, *, keeps_order: bool) -> Action:
    def collect(run: Run, arguments: Arguments) -> Value:
        values, is_exact = run.items(_first(arguments))
        _call_key(run, arguments, values)
        return sequence(run, kind, Items(values, is_exact and keeps_order))

    return collect


def _call_key(run: Run, arguments: Arguments, values: list[Value]) -> None:
    if key := arguments.get(None, "key"):
        run.call(key, Arguments([run.any_one(values)]))


ACTIONS |= {name: _collects(name, keeps_order=True) for name in ("list", "tuple")}
ACTIONS |= dict.fromkeys(
    (
        "sorted",
        "set",
        "frozenset",
        "iter",
        "collections.deque",
        "itertools.cycle",
        "itertools.islice",
        "random.sample",
    ),
    _collects("list", keeps_order=False),
)


@_does("reversed")
def _reversed(run: Run, arguments: Arguments) -> Value:
    values, is_exact = run.items(_first(arguments))
    return sequence(run, "list", Items(values[::-1], is_exact))


@_does("itertools.chain")
def _chain(run: Run, arguments: Arguments) -> Value:
    parts = [run.items(each) for each in arguments.positional]
    values = [each for part in parts for each in part.values]
    return sequence(run, "list", Items(values, all(each.is_exact for each in parts)))


@_does("dict", "collections.OrderedDict")
def _dict(run: Run, arguments: Arguments) -> Value:
    made = Container("dict", born=run.here)
    made.update(run, arguments)
    return just(made)


@_does("collections.defaultdict")
def _defaultdict(run: Run, arguments: Arguments) -> Value:
    return just(Container("dict", default=arguments.get(0), born=run.here))


@_does("enumerate")
def _enumerate(run: Run, arguments: Arguments) -> Value:
    values, is_exact = run.items(_first(arguments))
    is_counted = is_exact and len(arguments.all) == 1
    rows = [
        only(tuple_of(run, literal(position) if is_counted else run.unknown("plain"), each), exists(each))
        for position, each in enumerate(values)
    ]
    return sequence(run, "list", Items(rows, is_exact))


@_does("zip")
def _zip(run: Run, arguments: Arguments) -> Value:
    if arguments.spread:
        # As in `zip(*batch)`: each column of the rows becomes a row.
        values, is_exact = run.items(arguments.spread)
        columns = [
            only(sequence(run, "tuple", Items([each], is_exact=False)), exists(each)) for each in values
        ]
        return sequence(run, "list", Items(columns, is_exact))
    parts = [run.items(each) for each in arguments.positional]
    length = min((len(each.values) for each in parts if each.is_exact), default=0)
    length = length or max((len(each.values) for each in parts), default=0)
    rows = []
    for position in range(length):
        row = [
            each.values[position] if position < len(each.values) else run.any_one(each.values)
            for each in parts
        ]
        rows.append(only(tuple_of(run, *row), all_of(map(exists, row))))
    return sequence(run, "list", Items(rows, all(each.is_exact for each in parts)))


@_does("map")
def _map(run: Run, arguments: Arguments) -> Value:
    rows, is_exact = run.items(_zip(run, arguments.rest))
    results = []
    for row in rows:
        with run.under(exists(row)):
            results.append(only(run.call(_first(arguments), Arguments(run.items(row).values)), exists(row)))
    return sequence(run, "list", Items(results, is_exact))


@_does("filter")
def _filter(run: Run, arguments: Arguments) -> Value:
    values = run.items(arguments.get(1) or {}).values
    if _first(arguments) != NONE:
        run.call(_first(arguments), Arguments([run.any_one(values)]))
    return sequence(run, "list", Items([only(each, run.logic.fresh()) for each in values], is_exact=False))


@_does("next", "random.choice")
def _next(run: Run, arguments: Arguments) -> Value:
    def take(atom: Atom) -> Value:
        if not isinstance(atom, Weights):
            return run.any_one(atom.items(run).values)
        if not arguments.get(1):
            run.require(exists(atom.first), "this module may have no parameters")
        return atom.first

    found = run.each(_first(arguments), take)
    return either(exists(found), found, arguments.get(1) or run.unknown())


@_does("min", "max")
def _extreme(run: Run, arguments: Arguments) -> Value:
    values = run.items(_first(arguments)).values if len(arguments.positional) == 1 else arguments.positional
    _call_key(run, arguments, values)
    if "key" not in arguments.named:
        operators.meet(run, values, "arithmetic")
    return run.any_one([*values, arguments.get(None, "default") or {}])


@_does("sum")
def _sum(run: Run, arguments: Arguments) -> Value:
    total = arguments.get(1, "start") or literal(0)
    for each in run.items(_first(arguments)).values:
        with run.under(exists(each)):
            total = either(exists(each), arithmetic(run, "add", [total, each]), total)
    return total


@_does("abs", "pow")
def _computes(run: Run, arguments: Arguments) -> Value:
    return arithmetic(run, "abs", arguments.positional)


@_does("slice")
def _slice(run: Run, arguments: Arguments) -> Value:
    return sequence(run, "slice", Items([run.unknown("plain")], is_exact=True))


@_does("isinstance")
def _isinstance(run: Run, arguments: Arguments) -> Value:
    def kinds(value: Value) -> list[Hashable]:
        nested = [
            kind
            for atom in value
            if isinstance(atom, Container)
            for each in atom.contents(run)
            for kind in kinds(each)
        ]
        return nested + [
            getattr(atom, "last_name", atom) for atom in value if not isinstance(atom, Container)
        ]

    named = kinds(arguments.get(1) or {})
    if any(isinstance(each, Thing) for each in named):
        return run.unknown("plain")
    return flag(is_instance(run, _first(arguments), named))


@_does("type")
def _type(run: Run, arguments: Arguments) -> Value:
    def kind_of(atom: Atom) -> Value:
        if isinstance(atom, Container):
            return just(Builtin(ACTIONS.get(atom.kind, ACTIONS["list"])))
        return just(atom.kind) if isinstance(atom, Instance) else run.unknown()

    return run.each(_first(arguments), kind_of)


@_does("hasattr")
def _hasattr(run: Run, arguments: Arguments) -> Value:
    name = written(arguments.get(1))
    if not isinstance(name, str):
        return run.unknown("plain")
    return flag(run.test(_first(arguments), lambda atom: atom.has(run, name)))


@_does("getattr")
def _getattr(run: Run, arguments: Arguments) -> Value:
    def look_up(atom: Atom, name: Atom) -> Value:
        text, default = written(just(name)), arguments.get(2)
        if not isinstance(text, str):
            return _any_attribute(run, atom, name)
        has = atom.has(run, text) if default else TRUE
        with run.under(has):
            found = atom.attribute(run, text) if run.here else {}
        return either(has, found, default or {})

    names = arguments.get(1) or {}
    return run.each(_first(arguments), lambda atom: run.each(names, functools.partial(look_up, atom)))


def _any_attribute(run: Run, atom: Atom, name: Atom) -> Value:
    if isinstance(atom, Instance) and not atom.base:
        own = atom.fields.item(run, just(name))
        methods = [each for kind in atom.kind.lineage for each in kind.members if not each.startswith("__")]
        with run.under(run.logic.fresh()):
            members = [only(atom.member(run, each), run.here) for each in methods]
        return either(exists(atom.fields.entries.get(name, {})), own, run.any_one([own, *members]))
    if isinstance(atom, Parent):
        return atom.attribute(run, "Any")
    if not isinstance(atom, Thing):
        run.escape(just(atom))
    return atom.item(run, just(name)) if isinstance(atom, Thing) else run.unknown()


@_does("setattr", "object.__setattr__")
def _setattr(run: Run, arguments: Arguments) -> Value:
    def assign(atom: Atom, name: Atom) -> None:
        text, value = written(just(name)), arguments.get(2) or {}
        if isinstance(text, str):
            atom.set_attribute(run, text, value)
        else:
            (atom.fields if isinstance(atom, Instance) else atom).set_item(run, just(name), value)

    run.each(
        _first(arguments), lambda atom: run.each(arguments.get(1) or {}, functools.partial(assign, atom))
    )
    return NONE


@_does("vars", "dataclasses.asdict")
def _vars(run: Run, arguments: Arguments) -> Value:
    run.is_open |= not arguments.positional
    return run.each(_first(arguments), lambda atom: just(atom.fields if isinstance(atom, Instance) else atom))


@_does("globals", "locals", "eval", "exec", "__import__", "hydra.utils.instantiate")
@_does("importlib.import_module", "importlib.util.spec_from_file_location")
def _dynamic(run: Run, arguments: Arguments) -> Value:
    run.is_open = True
    run.escape(*arguments.all)
    return run.unknown()


ACTIONS |= {
    "property": lambda _, arguments: just(Property(_first(arguments), arguments.get(1))),
    "staticmethod": lambda _, arguments: just(Method(_first(arguments), "nothing")),
    "classmethod": lambda _, arguments: just(Method(_first(arguments), "class")),
    "functools.partial": lambda _, arguments: partial(_first(arguments), arguments.rest),
    "functools.cached_property": lambda run, arguments: just(Property(_cached(run, arguments))),
    "copy.deepcopy": lambda run, arguments: deep_copy(run, _first(arguments)),
}


@_does("functools.cache", "functools.lru_cache")
def _cached(run: Run, arguments: Arguments) -> Value:
    function = _first(arguments)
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


@_does("dataclasses.dataclass")
def _dataclass(run: Run, arguments: Arguments) -> Value:
    for each in _first(arguments):
        if isinstance(each, Class):
            each.is_record = True
    return _first(arguments) or just(Builtin(_dataclass))


@_does("dataclasses.field")
def _field(run: Run, arguments: Arguments) -> Value:
    factory = arguments.get(None, "default_factory")
    return just(_Factory(factory)) if factory else arguments.get(None, "default") or NONE


@dataclass(eq=False)
class _Factory(Atom):
    make: Value

    def bound(self, run: Run, instance: Value, owner: Value) -> Value:
        return run.call(self.make, Arguments())


@_does("dataclasses.replace", "copy.copy")
def _replace(run: Run, arguments: Arguments) -> Value:
    def copy(atom: Atom) -> Value:
        if isinstance(atom, Container):
            return atom.mapped(run, lambda each: each)
        return atom.replaced(run, arguments.named) if type(atom) is Instance else atom.call(run, arguments)

    return run.each(_first(arguments), copy)


@_does("collections.namedtuple")
def _namedtuple(run: Run, arguments: Arguments) -> Value:
    given = arguments.get(1, "field_names") or {}
    text = written(given)
    fields = (
        text.replace(",", " ").split() if isinstance(text, str) else map(written, run.items(given).values)
    )
    return just(Class(declared=list(map(str, fields)), is_record=True))


@_does("types.SimpleNamespace", "argparse.Namespace")
def _namespace(run: Run, arguments: Arguments) -> Value:
    made = Instance(Class())
    made.fields.update(run, arguments)
    return just(made)

"""Functions that make or consume sequences."""

from devfix.safety.symbolic import operators
from devfix.safety.symbolic.constants import NONE, literal, plain_result, written
from devfix.safety.symbolic.containers import Container, sequence, tuple_of
from devfix.safety.symbolic.logic import TRUE, all_of
from devfix.safety.symbolic.operations import arithmetic
from devfix.safety.symbolic.python_calls.registry import ACTIONS, Action, does, first_of
from devfix.safety.symbolic.run import Arguments, Atom, Items, Run, Value, either, exists, just, only
from devfix.safety.symbolic.things import Weights


@does("range", "tqdm.trange")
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
        values, is_exact = run.items(first_of(arguments))
        _call_key(run, arguments, values)
        return sequence(run, kind, Items(values, is_exact and keeps_order))

    return collect


def _call_key(run: Run, arguments: Arguments, values: list[Value]) -> None:
    if key := arguments.get(None, "key"):
        run.call(key, Arguments([run.any_one(values)]))


ACTIONS.update({name: _collects(name, keeps_order=True) for name in ("list", "tuple")})
_UNORDERED = "sorted set frozenset iter collections.deque itertools.cycle itertools.islice random.sample"
ACTIONS.update(dict.fromkeys(_UNORDERED.split(), _collects("list", keeps_order=False)))


@does("reversed")
def _reversed(run: Run, arguments: Arguments) -> Value:
    values, is_exact = run.items(first_of(arguments))
    return sequence(run, "list", Items(values[::-1], is_exact))


@does("itertools.chain")
def _chain(run: Run, arguments: Arguments) -> Value:
    parts = [run.items(each) for each in arguments.positional]
    values = [each for part in parts for each in part.values]
    return sequence(run, "list", Items(values, all(each.is_exact for each in parts)))


@does("dict", "collections.OrderedDict")
def _dict(run: Run, arguments: Arguments) -> Value:
    made = Container("dict", born=run.here)
    made.update(run, arguments)
    return just(made)


@does("collections.defaultdict")
def _defaultdict(run: Run, arguments: Arguments) -> Value:
    return just(Container("dict", default=arguments.get(0), born=run.here))


@does("enumerate")
def _enumerate(run: Run, arguments: Arguments) -> Value:
    values, is_exact = run.items(first_of(arguments))
    is_counted = is_exact and len(arguments.all) == 1
    rows = [
        only(tuple_of(run, literal(position) if is_counted else run.unknown("plain"), each), exists(each))
        for position, each in enumerate(values)
    ]
    return sequence(run, "list", Items(rows, is_exact))


@does("zip")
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


@does("map")
def _map(run: Run, arguments: Arguments) -> Value:
    rows, is_exact = run.items(_zip(run, arguments.rest))
    results = []
    for row in rows:
        with run.under(exists(row)):
            results.append(only(run.call(first_of(arguments), Arguments(run.items(row).values)), exists(row)))
    return sequence(run, "list", Items(results, is_exact))


@does("filter")
def _filter(run: Run, arguments: Arguments) -> Value:
    values = run.items(arguments.get(1) or {}).values
    if first_of(arguments) != NONE:
        run.call(first_of(arguments), Arguments([run.any_one(values)]))
    return sequence(run, "list", Items([only(each, run.logic.fresh()) for each in values], is_exact=False))


@does("next", "random.choice")
def _next(run: Run, arguments: Arguments) -> Value:
    def take(atom: Atom) -> Value:
        if not isinstance(atom, Weights):
            return run.any_one(atom.items(run).values)
        if not arguments.get(1):
            run.require(exists(atom.first), "this module may have no parameters")
        return atom.first

    found = run.each(first_of(arguments), take)
    return either(exists(found), found, arguments.get(1) or run.unknown())


@does("min", "max")
def _extreme(run: Run, arguments: Arguments) -> Value:
    values = run.items(first_of(arguments)).values if len(arguments.positional) == 1 else arguments.positional
    _call_key(run, arguments, values)
    if "key" not in arguments.named:
        operators.meet(run, values, "arithmetic")
    return run.any_one([*values, arguments.get(None, "default") or {}])


@does("sum")
def _sum(run: Run, arguments: Arguments) -> Value:
    total = arguments.get(1, "start") or literal(0)
    for each in run.items(first_of(arguments)).values:
        with run.under(exists(each)):
            total = either(exists(each), arithmetic(run, "add", [total, each]), total)
    return total


@does("abs", "pow")
def _computes(run: Run, arguments: Arguments) -> Value:
    return arithmetic(run, "abs", arguments.positional)


@does("slice")
def _slice(run: Run, arguments: Arguments) -> Value:
    return sequence(run, "slice", Items([run.unknown("plain")], is_exact=True))

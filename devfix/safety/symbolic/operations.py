"""Python's operators."""

from devfix.safety.symbolic import operators
from devfix.safety.symbolic.constants import Constant, Device, flag, plain_result
from devfix.safety.symbolic.containers import Container, sequence
from devfix.safety.symbolic.logic import FALSE, TRUE, Condition, any_of, constant
from devfix.safety.symbolic.objects import Instance
from devfix.safety.symbolic.run import (
    Arguments,
    Atom,
    Items,
    Run,
    Value,
    either,
    exists,
    just,
    of_class,
    only,
    union,
)
from devfix.safety.symbolic.things import Thing, new_thing, tensor


def arithmetic(run: Run, name: str, values: list[Value]) -> Value:
    """`name` is that of the special method, as in `__add__`."""
    values = [run.narrow(each) for each in values]
    is_container = any_of(exists(of_class(each, Container)) for each in values)
    objects = of_class(values[0], Instance)
    own = run.each(objects, lambda atom: atom.call_method(run, f"__{name}__", Arguments(values[1:])))
    with run.under(is_container):
        joined = _joined(run, name, values) if run.here else {}
    with run.under(~is_container & ~exists(objects)):
        computed = _computed(run, name, values) if run.here else {}
    return either(exists(objects), own, either(is_container, joined, computed))


def _joined(run: Run, name: str, values: list[Value]) -> Value:
    lists = values if name == "add" else [of_class(each, Container) for each in values]
    kind = next(atom.kind for value in values for atom in value if isinstance(atom, Container))
    if name == "mod":
        return run.unknown("plain")
    if kind == "dict":
        made = Container("dict", born=run.here)
        made.update(run, Arguments(values))
        return just(made)
    parts = [run.items(each) for each in lists]
    is_exact = name == "add" and all(each.is_exact for each in parts)
    return sequence(run, kind, Items([each for part in parts for each in part.values], is_exact))


def _computed(run: Run, name: str, values: list[Value]) -> Value:
    run.escape(*(of_class(each, Instance) for each in values))
    outcome = operators.meet(run, values, "rigid" if name == "matmul" else "arithmetic")
    sorts = {atom.sort for value in values for atom in value if isinstance(atom, Thing)}
    other: Value = {}
    if run.here & ~outcome.is_tensor:
        if "any" in sorts:
            made = new_thing(run, "any")
            made.is_tensor = FALSE
            other = just(made)
        else:
            other = run.unknown("array") if "array" in sorts else plain_result(run, name, *values)
    is_scalar = FALSE if name == "matmul" else outcome.is_scalar
    return either(outcome.is_tensor, tensor(run, outcome.place, is_scalar), other)


def in_place(run: Run, name: str, target: Value, value: Value) -> Value:
    """`target += value`. Gives what the target then holds."""

    def update(atom: Atom) -> Value:
        if isinstance(atom, Container) and name in ("add", "or"):
            atom.call_method(run, "update", Arguments([value]))
            return just(atom)
        result = arithmetic(run, name, [just(atom), value])
        if not isinstance(atom, Thing) or atom.sort == "plain":
            return result
        is_written = TRUE if atom.sort == "array" else atom.is_tensor
        with run.under(is_written):
            atom.memory.write(run)
            # A CPU scalar may be read beside a GPU tensor, but cannot be written from one.
            with run.under(~atom.place.is_gpu):
                operators.need_host(run, [value], is_sure=False)
        return either(is_written, just(atom), result)

    return run.each(target, update)


def compared(run: Run, name: str, left: Value, right: Value) -> Value:
    """`name` is that of the special method, or `is` or `contains`."""
    if name == "is":
        return flag(run.test(left, lambda one: run.test(right, lambda other: _identical(run, one, other))))
    if name == "contains":
        return flag(run.test(right, lambda whole: _contains(run, whole, left)))
    outcome = operators.meet(run, [left, right], "arithmetic")
    if name in ("eq", "ne"):
        is_same = equal(run, left, right)
        plain = flag(is_same if name == "eq" else ~is_same)
    else:
        plain = plain_result(run, name, left, right)
    arrays = union(
        {a: g}
        for each in (left, right)
        for a, g in each.items()
        if isinstance(a, Thing) and a.sort == "array"
    )
    plain = either(exists(arrays), run.unknown("array") if arrays else {}, plain)
    return either(outcome.is_tensor, tensor(run, outcome.place, outcome.is_scalar), plain)


def equal(run: Run, left: Value, right: Value) -> Condition:
    def are_equal(one: Atom, other: Atom) -> Condition:
        if isinstance(one, Constant) and isinstance(other, Constant):
            return constant(one.value == other.value)
        if one is other:
            return TRUE
        is_same = run.once(("eq", frozenset((one, other))), run.logic.fresh)
        if not (isinstance(one, Device) or isinstance(other, Device)):
            return is_same
        # `"cuda"` is not equal to the device of a tensor, and a device is not equal to its name.
        is_plain = isinstance(one, Device) and isinstance(other, Device) and one.place and other.place
        return ~one.as_target(run).place.differs(other.as_target(run).place) & (TRUE if is_plain else is_same)

    if min(len(left), len(right)) > 1 and not any(
        isinstance(each, Constant | Device) for each in (*left, *right)
    ):
        return run.truth(plain_result(run, "eq", left, right))
    return run.test(left, lambda one: run.test(right, lambda other: are_equal(one, other)))


def _identical(run: Run, one: Atom, other: Atom) -> Condition:
    if other == Constant(None, type(None)):
        return one.is_a(run, "NoneType")
    if one != other and (isinstance(one, Thing) or isinstance(other, Thing)):
        return run.once(("is", frozenset((one, other))), run.logic.fresh)
    return constant(one == other)


def _contains(run: Run, whole: Atom, part: Value) -> Condition:
    if isinstance(whole, Container) and whole.kind == "dict":
        whole.is_searched = True
        return run.test(part, lambda key: whole.contains(run, key))
    if isinstance(whole, Container) and whole.is_exact:
        found = FALSE
        for each in whole.contents(run):
            found |= equal(run, part, each)
        return found
    return run.truth(plain_result(run, "contains", only(just(whole), TRUE), part))

"""What happens when tensors meet in one call."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from devfix.safety.symbolic.logic import FALSE, TRUE, Condition, all_of, any_of, choose
from devfix.safety.symbolic.memory import Memory
from devfix.safety.symbolic.places import CPU, Place
from devfix.safety.symbolic.run import Atom, Run, Sort, Value

Strictness = Literal[
    "arithmetic",  # a CPU scalar mixes with anything, and any other mix fails
    "operator",  # whether a scalar mixes is not known
    "rigid",  # every mix fails
    "unknown",  # any mix may work or fail
]
MIX = "tensors on two devices would meet here"
LOOKUP = "a table and its indices would be on two devices here"
NEEDS_HOST = "this needs its tensor on the CPU"
_MOST_NESTING = 3


@dataclass(eq=False)
class Data(Atom):
    """A tensor, or what may be one."""

    sort: Sort
    is_tensor: Condition
    place: Place
    is_scalar: Condition
    memory: Memory

    def learn_tensor(self, run: Run) -> None:
        """The original has just needed a tensor. The facts say so too, but this keeps conditions small."""
        if not run.handlers and self.sort == "any":
            self.is_tensor |= run.here.old & run.here.new


class Operand(NamedTuple):
    data: Data
    is_given: Condition
    is_tensor: Condition


class Outcome(NamedTuple):
    is_tensor: Condition
    place: Place
    is_scalar: Condition


def operands_in(
    run: Run, values: Iterable[Value], given: Condition = TRUE, depth: int = 0
) -> Iterator[Operand]:
    for value in values:
        for atom, guard in run.narrow(value).items():
            if isinstance(atom, Data):
                yield Operand(atom, guard & given, run.given(guard & given & atom.is_tensor))
            elif depth < _MOST_NESTING:
                yield from operands_in(run, atom.contents(run), guard & given, depth + 1)


def read(run: Run, values: Iterable[Value]) -> list[Operand]:
    operands = list(operands_in(run, values))
    for each in operands:
        with run.under(each.is_given):
            each.data.memory.read(run)
    return operands


def meet(run: Run, values: Iterable[Value], strictness: Strictness, reason: str = MIX) -> Outcome:
    values = [run.narrow(each) for each in values]
    operands = read(run, values)
    tensors = [each for value in values for each in _tensors_in(run, value)]
    for mix in _mixes(tensors, strictness) if strictness != "unknown" else ():
        run.fail(reason, *mix)
    if strictness in ("operator", "unknown") and (moved := _any_moved(tensors)):
        for mix in _mixes(tensors, "rigid"):
            run.doubt(all_of((moved, *mix)), MIX)
    arrays = any_of(each.is_given & ~each.data.is_scalar for each in operands if each.data.sort == "array")
    if strictness == "arithmetic" and arrays:
        on_gpu = any_of(each.is_tensor & each.place.is_gpu for each in tensors)
        run.may_fail(arrays & on_gpu, "a NumPy array would meet a tensor on a GPU here")
    is_scalar = all_of(~each.is_tensor | each.is_scalar for each in tensors)
    is_tensor = any_of(each.is_tensor for each in tensors)
    place = _result_place(run, tensors, strictness)
    if strictness == "unknown" and (is_mixed := any_of(map(all_of, _mixes(tensors, "rigid")))):
        place = run.some_place().where(run.named(is_mixed), place)
    return Outcome(run.named(is_tensor), place, run.named(is_scalar))


def _tensors_in(run: Run, value: Value) -> Iterator[Outcome]:
    """One stands for all the tensors that the value may be. Those that it holds each count."""
    merged: Outcome | None = None
    for each in operands_in(run, [value]):
        if not each.is_tensor:
            continue
        own = _small(run, Outcome(each.is_tensor, each.data.place, each.data.is_scalar))
        if each.data not in value:
            yield own
        elif merged is None:
            merged = own
        else:
            place = own.place.where(own.is_tensor, merged.place)
            is_scalar = choose(own.is_tensor, own.is_scalar, merged.is_scalar)
            merged = _small(run, Outcome(run.given(own.is_tensor | merged.is_tensor), place, is_scalar))
    if merged:
        yield merged


def _small(run: Run, tensor: Outcome) -> Outcome:
    place = Place(*map(run.named, tensor.place))
    return Outcome(run.named(tensor.is_tensor), place, run.named(tensor.is_scalar))


def index(run: Run, indexed: Data, key: Value) -> None:
    """Indices may be on the CPU, or with the tensor."""
    for each in read(run, [key]):
        own = each.data.place
        is_astray = each.is_tensor, own.is_gpu, own.differs(indexed.place), indexed.is_tensor
        run.fail("this index would be on another device than its tensor", *is_astray, ~each.data.is_scalar)


def need_host(run: Run, values: Iterable[Value], *, is_sure: bool = True) -> None:
    for each in read(run, values):
        if is_sure:
            run.fail(NEEDS_HOST, each.is_tensor, each.data.place.is_gpu)
        else:
            run.may_fail(each.is_tensor & each.data.place.is_gpu, NEEDS_HOST)


def need_tensors(run: Run, values: Iterable[Value]) -> None:
    for each in operands_in(run, values):
        run.require(~each.is_given | each.data.is_tensor, "this may be no tensor")
        with run.under(each.is_given):
            each.data.learn_tensor(run)


def write(run: Run, values: Iterable[Value]) -> None:
    for each in operands_in(run, values):
        with run.under(each.is_given):
            each.data.memory.write(run)


def copy_back(run: Run, tensor: Value, copy: Value) -> None:
    """A `copy_` that the edit adds. It must bring back what the original wrote to the tensor itself."""
    memory = memory_of(run, tensor)
    run.doubt(~memory.overlap(memory_of(run, copy)).old, "this would overwrite the tensor", "may-corrupt")
    memory.catch_up(run, memory_of(run, copy))


def memory_of(run: Run, value: Value) -> Memory:
    memory = Memory.own(run)
    for each in operands_in(run, [value]):
        memory = each.data.memory.where(each.is_given, memory)
    return memory


def _result_place(run: Run, tensors: list[Outcome], strictness: Strictness) -> Place:
    # Where the call works, an operand that is no scalar tells. One that the edit leaves alone tells best.
    telling = (each for each in tensors if each.is_tensor is TRUE and strictness != "unknown")
    places = [each.place for each in telling if strictness == "rigid" or not each.is_scalar]
    if places:
        return min(places, key=lambda each: (bool(each.changed), each == CPU, each.is_gpu.size))
    place = CPU
    for each in reversed(tensors):
        decides = run.named(each.is_tensor & each.place.is_gpu)
        place = Place(*map(run.named, each.place.where(decides, place)))
    return place


def _any_moved(tensors: list[Outcome]) -> Condition:
    return any_of(each.is_tensor & each.place.changed for each in tensors)


def _mixes(tensors: list[Outcome], strictness: Strictness) -> Iterator[tuple[Condition, ...]]:
    """For each two places, the conditions under which they differ and each has an operand."""
    binding: dict[Place, Condition] = {}
    for each in tensors:
        is_free = FALSE if strictness == "rigid" else each.is_scalar
        is_free &= ~each.place.is_gpu if strictness == "arithmetic" else TRUE
        binding[each.place] = binding.get(each.place, FALSE) | (each.is_tensor & ~is_free)
    for (here, one), (there, other) in itertools.combinations(binding.items(), 2):
        yield one, other, here.differs(there)

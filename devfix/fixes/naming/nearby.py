"""Finds what is in scope at a use of CUDA and must be on that GPU, or the original would have failed."""

import ast
import functools
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from devfix.analysis import scopes
from devfix.analysis.calls import default_of, root_name
from devfix.analysis.code import last_name
from devfix.analysis.cuda import every_run
from devfix.analysis.cuda.literals import NAMES_A_DEVICE
from devfix.analysis.cuda.meetings.facts import Condition, Fact
from devfix.analysis.cuda.meetings.modules import parts_of
from devfix.analysis.cuda.meetings.reading import Moment, Reading, Way, reading_of
from devfix.analysis.options import NAMES_SETTINGS
from devfix.analysis.programs import Project, callers_in_program
from devfix.analysis.values.evaluation import evaluate, is_index
from devfix.analysis.values.receivers import is_never_none, is_tensor
from devfix.analysis.variables import readers, writers
from devfix.analysis.vocabulary import words
from devfix.common.bundled import codemods

_MOST_CALLERS = 8
_NAMES = frozenset({"device", "name"})
_CASTS = words("float double half bfloat16 long int bool byte")
_ONLY_PLACES = words("cuda to tensor as_tensor zeros ones full empty arange eye linspace")


class Source(IntEnum):
    """In the order in which a maintainer would turn to them."""

    DEVICE = 0
    """A variable that holds a `torch.device`."""
    VARIABLE = 1
    INPUT = 2
    OPERAND = 3
    WEIGHT = 4
    ATTRIBUTE = 5


class Nearby(NamedTuple):
    source: Source
    text: str

    @property
    def is_setting(self) -> bool:
        return self.source in (Source.DEVICE, Source.VARIABLE, Source.ATTRIBUTE)


@functools.lru_cache(maxsize=4096)
def names_at(project: Project, use: ast.AST, gpu: str, *, only_proved: bool) -> list[Nearby]:
    """Best first. `gpu` is an index, or empty for the current GPU.

    Without `only_proved` it trusts that each loop has a pass, that a module's layers are on one device,
    and that a setting which meets the GPU under some options names it under all.
    """
    moved = root_name(use.func) if isinstance(use, ast.Call) else ""
    found = (
        each
        for each in _on_every_way(project, use, gpu, only_proved, ())
        if each.text != f"{moved}.device"
        and (not each.is_setting or _is_usable(project, each.text, use, only_proved))
    )
    function = project.code.scope_of(use)
    written = set(map(ast.unparse, project.code.named("device", ast.Attribute, function)))
    # A function that already follows one tensor goes on doing so.
    return sorted(
        found, key=lambda each: (min(each.source, Source.INPUT), each.text not in written, each.source)
    )


def _on_every_way(
    project: Project, use: ast.AST, gpu: str, only_proved: bool, way: Way, hops: int = 3
) -> list[Nearby]:
    """What the function at the start of the way shows, and then what each of its callers does."""
    function = project.code.scope_of(way[0] if way else use)
    if not isinstance(function, ast.FunctionDef | ast.Module):
        return []
    reading = reading_of(project, function)
    if (way, use) not in reading.moments:
        return []
    found = list(_shown(project, reading, way, use, gpu, only_proved))
    calls = _all_calls(project, function) if hops and isinstance(function, ast.FunctionDef) else []
    above = [_on_every_way(project, use, gpu, only_proved, (each, *way), hops - 1) for each in calls]
    return found + [each for each in next(iter(above), []) if all(each in other for other in above)]


def _all_calls(project: Project, function: ast.FunctionDef) -> list[ast.Call]:
    """Empty if there may be others."""
    code, name = project.code, function.name
    is_looked_up = any(last_name(code.parent(each)) == "getattr" for each in code.strings(name))
    if project.is_in_package(function) or name == "forward" or name.startswith("__") or is_looked_up:
        return []
    mentions: list[ast.AST] = [*project.named(name, ast.Attribute, function)]
    if isinstance(owner := code.parent(function), ast.ClassDef):
        # A framework calls the methods of what derives from its classes.
        if any(project.qualified(each) != "torch.nn.Module" for each in owner.bases):
            return []
    else:
        mentions = [*filter(project.qualified, mentions), *project.named(name, ast.Name, function)]
    calls = [code.parent(each) for each in mentions]
    if any(getattr(call, "func", None) is not each for call, each in zip(calls, mentions, strict=True)):
        return []
    # A call that lacks an argument is of another function of this name.
    needed = [each for each in function.args.args if each.arg != "self" and not default_of(code, each)]
    fitting = [
        each
        for each in calls
        if isinstance(each, ast.Call) and len(each.args) + len(each.keywords) >= min(len(needed), 1)
    ]
    is_known = set(fitting) <= set(callers_in_program(project, function.body[0]))
    return fitting if is_known and len(fitting) <= _MOST_CALLERS else []


def _shown(
    project: Project, reading: Reading, way: Way, use: ast.AST, gpu: str, only_proved: bool
) -> Iterator[Nearby]:
    code, moment, facts = project.code, reading.moments[way, use], reading.facts
    function, placed = code.scope_of(use), reading.hard_coded[gpu, moment.switches]

    read_under = moment.conditions.union(_passes_that_read(project, reading, way, use))

    def following(given: list[Fact], *trusted: str) -> set[Fact]:
        kinds = () if only_proved else ("loop", "together", *trusted)
        return facts.following(given, lambda each: each in read_under or each.kind in kinds)

    everything, own = list(placed.values()), [placed[way, use]] if (way, use) in placed else []
    sure = facts.following(everything, moment.conditions.__contains__)
    known, met, anywhere = following(everything), following(own), following(everything, "test")
    shared = scopes.declared_in(list(code.ancestors(use))[-1])
    variables = {name: value for name, value in moment.variables.items() if name not in shared}
    for name, value in variables.items():
        if value.is_tensor in anywhere:
            continue
        if NAMES_A_DEVICE.search(name) and _is_the_gpu(reading, value.on_gpu, anywhere, everything):
            yield Nearby(Source.DEVICE if value.kind == "device" else Source.VARIABLE, name)
        device = moment.devices.get(name)
        if device is None and NAMES_SETTINGS.search(name) and not _is_device_stored(project, use):
            device = value.fields.get("device")
        # That of a module may be out of date on other paths, or not be its replica's.
        on_gpu = known if name == "self" else anywhere
        if device and device.exists in sure and _is_the_gpu(reading, device.on_gpu, on_gpu, everything):
            yield Nearby(Source.ATTRIBUTE, f"{name}.device")
    if not isinstance(function, ast.FunctionDef):
        return
    for name, value in sorted(variables.items(), key=lambda each: moment.places[each[0]] not in met):
        place, read = moment.places[name], code.stand_in(name, use)
        assert isinstance(read, ast.Name)
        # What a loop would have shown of it is no help where reading its `device` raises.
        if value.is_tensor not in known or sure.isdisjoint((value.is_tensor, value.has_dimensions)):
            continue
        parameters = [each for each in writers(code, read) if isinstance(each, ast.arg)]
        # Today's callers may all give an optional argument, and tomorrow's will not.
        if way and any(default_of(code, each) for each in parameters):
            continue
        if place in known and parameters and parameters == writers(code, read):
            yield Nearby(Source.INPUT, codemods.devices.of_tensor(name))
        elif place in met and place not in everything:
            yield Nearby(Source.OPERAND, codemods.devices.of_tensor(name))
    owner = code.parent(function)
    if isinstance(owner, ast.ClassDef) and function.name != "__init__":
        for weight in _weights(project, owner, moment, known, only_proved):
            yield Nearby(Source.WEIGHT, codemods.devices.of_tensor(f"self.{weight}"))


def _weights(
    project: Project, owner: ast.ClassDef, moment: Moment, on_gpu: set[Fact], only_proved: bool
) -> list[str]:
    """A program may move some layers and not others, so each is shown by itself."""
    module, found = moment.variables.get("self"), list[str]()
    is_whole = not only_proved and moment.places.get("self") in on_gpu
    for name, part in parts_of(project, owner).items():
        value = moment.parts.get((module, name)) if module else None
        if part in ("parameter", "scalar", "layer") and (is_whole or (value and value.on_gpu in on_gpu)):
            found.append(f"{name}.weight" if part == "layer" else name)
    return sorted(found, key=len)


def _passes_that_read(project: Project, reading: Reading, way: Way, use: ast.AST) -> tuple[Condition, ...]:
    """If only one loop reads the tensor that the use makes, its device is of no account with no pass."""
    made = use if last_name(use) in ("cuda", "to") else project.call_given(use) or use
    # Each device has its own generator, so even an unread draw changes the later ones.
    if not is_tensor(project, made) or last_name(made) not in _ONLY_PLACES:
        return ()
    return _loop_that_reads(project, reading, way, made)


def _loop_that_reads(project: Project, reading: Reading, way: Way, made: ast.AST) -> tuple[Condition, ...]:
    """Follows the tensor through casts, a local variable, and a `return` to the caller on this way."""
    code, around = project.code, project.code.parent(made)
    match around:
        case ast.Attribute(_, name) if name in _CASTS and isinstance(cast := code.parent(around), ast.Call):
            return _loop_that_reads(project, reading, way, cast)
        case ast.Return() if way:
            return _loop_that_reads(project, reading, way[:-1], way[-1])
        case ast.Assign([ast.Name() as target]):
            function, block = code.scope_of(made), scopes.block_of(around, code.parent(around))
            if not isinstance(function, ast.FunctionDef) or target.id in scopes.declared_in(function):
                return ()
            reads = readers(code, target)
            for loop in block[block.index(around) :]:
                inside = {part for each in getattr(loop, "body", ()) for part in ast.walk(each)}
                if reads and inside.issuperset(reads):
                    return reading.first_passes.get((way, loop), ())
                if isinstance(loop, ast.Return) and reads == [loop.value]:
                    return _loop_that_reads(project, reading, way, reads[0])
    return ()


def _is_the_gpu(reading: Reading, setting: Fact, on_gpu: set[Fact], hard_coded: list[Fact]) -> bool:
    """A program that sends tensors from the one to the other expects that they may differ."""
    return setting in on_gpu and not any(
        (source in on_gpu and target is setting) or (source is setting and target in hard_coded)
        for source, target in reading.transfers
        if source is not target
    )


def _is_device_stored(project: Project, near: ast.AST) -> bool:
    return any(isinstance(each.ctx, ast.Store) for each in project.named("device", ast.Attribute, near))


def _is_usable(project: Project, setting: str, at: ast.AST, only_proved: bool) -> bool:
    """`.to(None)` moves nothing, and an index needs a rewrite at each use."""
    code, read = project.code, project.code.stand_in(setting, at)
    if only_proved and not is_never_none(project, read) and every_run.kinds_of(project, read) - _NAMES:
        return False
    given = (
        (each for each in writers(code, read) if isinstance(each, ast.arg))
        if isinstance(read, ast.Name)
        else ()
    )
    defaults = [getattr(default_of(code, each), "value", "") for each in given]
    values = [*defaults, *(each.value for each in evaluate(project, read).found)]
    return not any(each is None or is_index(each) for each in values)

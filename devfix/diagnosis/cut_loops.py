"""Finds the mismatches that a cut may have caused, by skipping the pass that would have prevented them.

Each operand is followed back through the source. The mismatch proves nothing if, on the way, there is a write
that a skipped pass may have made, and that would have put the operand with the others.
"""

import ast
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from devfix.analysis.code import Code, last_name
from devfix.analysis.scopes import block_of
from devfix.common.device_names import GPU, is_gpu
from devfix.diagnosis.definitions import TRANSFERS, Definition, Definitions, field_of, parts_of
from devfix.diagnosis.skipped import SkippedPasses
from devfix.diagnosis.whereabouts import ANY, Whereabouts, is_plain_data, named_devices
from devfix.trace.model import Trace
from devfix.trace.records import Binding, Cut, Mismatch, Operand, Placement, Span

_ADDING = ("append", "appendleft", "extend", "insert", "update", "add", "put")
_REMOVING = ("pop", "popleft", "popitem", "remove", "clear")

_Stack = tuple[Span, ...]
"""Names a placement alike on every rank, which its id does not."""


class _Change(NamedTuple):
    """A write to an object, which shows under each of its names."""

    node: ast.AST
    receiver: ast.expr
    value: ast.expr | None


def caused_by_cuts(trace: Trace, code_around: Callable[[Iterable[str]], Code]) -> set[str]:
    """The ids of the mismatches that prove nothing, since the whole loop might not have had them."""
    cuts: list[Cut] = []
    placed: set[_Stack] = set()
    placed_before: frozenset[_Stack] = frozenset()
    searches: dict[tuple[Code, int], _Search] = {}
    doubted = set()
    for record in trace:
        if isinstance(record, Placement):
            placed.add(_stack(record))
        elif isinstance(record, Cut):
            cuts.append(record)
            placed_before = frozenset(placed)
        # A mismatch that came before every cut is in the whole run too.
        elif isinstance(record, Mismatch) and cuts and record.frames:
            code = code_around([*(cut.path for cut in cuts), *(each.span.path for each in record.frames)])
            if (code, len(cuts)) not in searches:
                searches[code, len(cuts)] = _Search(trace, code, cuts, placed_before)
            if searches[code, len(cuts)].may_prevent(record):
                doubted.add(record.id)
    return doubted


class _Search:
    def __init__(self, trace: Trace, code: Code, cuts: list[Cut], placed_before: Collection[_Stack]) -> None:
        self._trace, self._code, self._placed_before = trace, code, placed_before
        self._definitions = Definitions(code)
        self._skipped = SkippedPasses(code, self._definitions, cuts)
        self._whereabouts = Whereabouts(trace, code, self._definitions)

    def may_prevent(self, mismatch: Mismatch) -> bool:
        target = {mismatch.target, GPU} if is_gpu(mismatch.target) else {mismatch.target}
        for operand in mismatch.operands:
            is_stray = operand.device != mismatch.target
            for value in self._missed_values(mismatch, operand):
                if value is None:
                    helps = is_stray
                else:
                    devices = self._whereabouts.of(value, self._lasting_names(mismatch))
                    # The side that stays here may be the one that the whole run moves.
                    helps = bool(devices & {*target, ANY} if is_stray else devices and not devices & target)
                if helps:
                    return True
        return False

    def _missed_values(self, mismatch: Mismatch, operand: Operand) -> Iterator[ast.expr | None]:
        """What skipped passes may have put in the operand's place. None if they only took it out."""
        mentions = self._mentions(mismatch, operand)
        sources, definitions = self._definitions.behind(
            mentions, lambda node: self._occurrences(node, operand)
        )
        has_outlived = self._is_older_than_loop(operand)
        for each in definitions:
            # A write that has run may yet be due for another object of the same class.
            is_due = not self._whereabouts.has_run(each.value) or (has_outlived and _sets_field(each))
            if is_due and self._skipped.may_branch_to(each.value) and not self._is_undone(each.value):
                yield each.value
        sources |= self._makers(operand)
        keys = set(map(_key_of, sources)) - {""}
        for change, objects in self._changes:
            if keys and _key_of(change.node) not in {"", *keys}:
                continue
            # Only a module is changed by its transfer.
            if sources.isdisjoint(objects) or (change.value is change.node and not operand.holders):
                continue
            is_due = not self._whereabouts.has_run(change.value or change.node)
            if (
                (has_outlived and _replaces_items(change, objects))
                or self._is_keyed_by_pass(change.node)
                or (is_due and self._skipped.may_branch_to(change.node) and not self._is_undone(change.node))
            ):
                yield change.value

    def _is_keyed_by_pass(self, node: ast.AST) -> bool:
        """As in `cache[step] = ...`, so that the entries of the skipped passes are missing."""
        if not isinstance(node, ast.Subscript):
            return False
        names = (each for each in ast.walk(node.slice) if isinstance(each, ast.Name))
        _, definitions = self._definitions.behind(names, _operands)
        return any(self._skipped.is_loop(each.at) for each in definitions)

    def _is_undone(self, move: ast.AST) -> bool:
        """Whether its own block moves the same thing again, as after saving a model from the CPU."""
        statement = next(each for each in self._code.ancestors(move) if isinstance(each, ast.stmt))
        block = block_of(statement, self._code.parent(statement))
        later = block[block.index(statement) + 1 :]
        return bool(_moved(move)) and any(
            _moved(getattr(each, "value", each)) == _moved(move) for each in later
        )

    def _mentions(self, mismatch: Mismatch, operand: Operand) -> Iterator[ast.AST]:
        """The expressions that may stand for the operand at the mismatch, or for a module that holds it."""
        for depth, frame in enumerate(mismatch.frames):
            place = self._code.node_at(frame.span)
            if place is None:
                continue
            names = operand.names[depth] if depth < len(operand.names) else ()
            yield from (self._code.stand_in(name, place) for name in names)
            if depth == 0:
                links = (each.name for each in operand.holders if each.link != "parameter")
                yield from (self._code.stand_in(f"_.{name}", place) for name in links if name.isidentifier())
            if not names and (depth == 0 or operand.holders):
                scope = self._trace.scopes.get(frame.scope)
                bindings = scope.bindings if scope else ()
                others = {each.expression for each in bindings if each.device != operand.device}
                yield from self._lookups_in(place, operand, others)

    def _lookups_in(self, node: ast.AST, operand: Operand, others: Collection[str]) -> Iterator[ast.AST]:
        """`others` are the names that are known to be on another device."""
        for part in parts_of(node):
            if ast.unparse(part) in others:
                continue
            if isinstance(part, ast.Name | ast.Attribute | ast.Subscript) or self._definitions.of(part):
                yield part
            elif self._occurrences(part, operand):
                yield from self._lookups_in(part, operand, others)

    def _occurrences(self, node: ast.AST, operand: Operand) -> list[ast.expr]:
        """The parts of `node` that may be why it is on the operand's device."""
        seen = self._whereabouts.seen_on(node)
        if is_plain_data(node) or (seen and operand.device not in seen):
            return []
        named = named_devices(node)
        return parts_of(node) if named is None else named

    def _makers(self, operand: Operand) -> set[ast.AST]:
        """The expressions that placed the operand or made a module that holds it, and those around them."""
        origins = (operand.origin, *(holder.made for holder in operand.holders))
        steps = filter(None, map(self._trace.placements.get, origins))
        nodes = filter(None, (self._code.node_at(step.frames[0].span) for step in steps if step.frames))
        return {each for node in nodes for each in self._code.ancestors(node) if isinstance(each, ast.expr)}

    def _is_older_than_loop(self, operand: Operand) -> bool:
        step = self._trace.placements.get(operand.origin)
        if step is None or _stack(step) not in self._placed_before:
            return False
        nodes = filter(None, (self._code.node_at(frame.span) for frame in step.frames))
        return not any(map(self._skipped.encloses, nodes))

    def _lasting_names(self, mismatch: Mismatch) -> Iterator[Binding]:
        """Devices and modules, which unlike tensors are seldom rebound between the loop and the mismatch."""
        for frame in mismatch.frames:
            scope, place = self._trace.scopes.get(frame.scope), self._code.node_at(frame.span)
            for binding in scope.bindings if scope else ():
                if place and binding.kind in ("device", "module"):
                    found = self._definitions.of(self._code.stand_in(binding.expression, place))
                    if not any(self._skipped.reach(each.at) for each in found):
                        yield binding

    @cached_property
    def _changes(self) -> list[tuple[_Change, list[ast.AST]]]:
        """Those that the loops may make, each with the expressions that made its object."""
        found = []
        for change in filter(None, map(_change_at, self._code.nodes())):
            if self._skipped.reach(change.node):
                nodes, _ = self._definitions.behind([change.receiver], self._inner_for(change))
                objects = [each for each in nodes if not isinstance(each, ast.Name | ast.Attribute)]
                # A store into a tensor copies values, and moves nothing.
                is_copy = isinstance(change.node, ast.Subscript) and (
                    self._whereabouts.seen_on(change.node) or any(map(self._is_tensor, objects))
                )
                if not is_copy:
                    found.append((change, objects))
        return found

    def _inner_for(self, change: _Change) -> Callable[[ast.AST], list[ast.expr]]:
        """`model.weight.cpu()` gives a copy, and leaves `model` alone. A bare statement moves a part."""
        is_used = change.value is change.node and not isinstance(self._code.parent(change.node), ast.Expr)
        return (lambda node: _aliases(node) if _moved(node) else []) if is_used else _aliases

    def _is_tensor(self, node: ast.AST) -> bool:
        is_torch_function = (
            isinstance(node, ast.Call) and ast.unparse(node.func) == f"torch.{last_name(node)}"
        )
        return is_torch_function and last_name(node) != "load" and bool(self._whereabouts.seen_on(node))


def _stack(placement: Placement) -> _Stack:
    return tuple(frame.span for frame in placement.frames)


def _sets_field(definition: Definition) -> bool:
    return any(map(field_of, getattr(definition.at, "targets", ())))


def _key_of(node: ast.AST) -> str:
    return field_of(node) if isinstance(node, ast.Subscript) else ""


def _operands(node: ast.AST) -> list[ast.expr]:
    return parts_of(node) if isinstance(node, ast.BinOp) else []


def _moved(node: ast.AST) -> str:
    match node:
        case ast.Call(ast.Attribute(receiver, name)) if name in TRANSFERS:
            return ast.unparse(receiver)
    return ""


def _change_at(node: ast.AST) -> _Change | None:
    match node:
        case ast.Call(ast.Attribute(receiver, name)) if name in TRANSFERS:
            return _Change(node, receiver, node)
        case ast.Call(ast.Attribute(receiver, name), [*_, value]) if name in _ADDING:
            return _Change(node, receiver, value)
        case ast.Call(ast.Attribute(receiver, "load_state_dict"), [value, *_], keywords) if any(
            each.arg == "assign" for each in keywords
        ):
            return _Change(node, receiver, value)
        case ast.Call(ast.Name("setattr"), [receiver, _, value]):
            return _Change(node, receiver, value)
        case ast.Call(ast.Attribute(receiver, name)) if name in _REMOVING:
            return _Change(node, receiver, None)
        case ast.Subscript(receiver, _, ast.Del()):
            return _Change(node, receiver, None)
        case ast.Assign([ast.Subscript(receiver) | ast.Attribute(receiver, "data") as target], value):
            return _Change(target, receiver, value)
    return None


def _replaces_items(change: _Change, objects: list[ast.AST]) -> bool:
    """Whether each pass may overwrite or take out another of the items that a container began with."""
    if isinstance(change.node, ast.Subscript):
        return not isinstance(change.node.slice, ast.Constant) or change.value is None
    queues = (each for each in objects if isinstance(each, ast.Call) and last_name(each) == "deque")
    is_bounded = any(each.args[1:] or each.keywords for each in queues)
    return last_name(change.node) in _REMOVING or (last_name(change.node) in _ADDING and is_bounded)


def _aliases(node: ast.AST) -> list[ast.expr]:
    """The parts of `node` that it may be, or be a part of."""
    match node:
        case ast.Call(ast.Attribute(ast.Name("torch"))):
            return []
        case ast.Attribute(value) | ast.Subscript(value) | ast.Call(ast.Attribute(value)):
            return [value]
        case ast.Call(ast.Name("zip" | "enumerate" | "list" | "vars"), items):
            return items
        case ast.Tuple(items) | ast.List(items):
            return [each for each in items if isinstance(each, ast.Name | ast.Attribute | ast.Subscript)]
    return []

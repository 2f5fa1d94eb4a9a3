"""Reads from the library's source where the device that a call names, or that a module stores, comes from."""

import ast
import functools
import linecache
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from devfix.trace.records import Frame, Span

Function = ast.FunctionDef | ast.AsyncFunctionDef


class DeviceSource(NamedTuple):
    expression: ast.expr | None
    """None if it cannot be told, as when the caller gave the device."""
    frame: Frame


def are_hard_coded(sources: Sequence[DeviceSource]) -> bool:
    """Whether no setting has a say."""
    values = [each.expression.value for each in sources if isinstance(each.expression, ast.Constant)]
    return len(values) == len(sources) and any(values)


@functools.lru_cache(maxsize=1024)
def sources_of(root: Path, frames: tuple[Frame, ...]) -> tuple[DeviceSource, ...]:
    """Follows the device through local variables, and through arguments from one frame to the next."""
    call, function = _running_at(root, frames[0].span)
    if call is None:
        return tuple(_follow(root, _stored(function, frames[0].span) if function else None, frames))
    is_move = isinstance(call.func, ast.Attribute) and call.func.attr == "to"
    return tuple(_follow(root, _argument(call, "device", 0 if is_move else None), frames))


def _stored(function: Function, span: Span) -> ast.expr | None:
    """What an attribute is given. Under a condition, which may be a setting, it does not count."""
    return next((value for target, value in _assignments(function.body) if _ends_with(target, span)), None)


def _assignments(nodes: Iterable[ast.AST]) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    for node in nodes:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                yield from zip(targets, values, strict=True)
            case ast.Assign(targets, value):
                yield from ((target, value) for target in targets)
            case ast.AnnAssign():
                yield node.target, node.value


def _ends_with(node: ast.expr, span: Span) -> bool:
    """Python may give the start of an attribute or a method call as that of its name."""
    return (node.end_lineno, node.end_col_offset) == (span.end_line, span.end_column)


def _follow(
    root: Path, value: ast.expr | None, frames: tuple[Frame, ...], seen: tuple[str, ...] = ()
) -> Iterator[DeviceSource]:
    _, function = _running_at(root, frames[0].span)
    match value:
        case ast.Call(ast.Attribute(ast.Name("torch"), "device"), [inner]):
            yield from _follow(root, inner, frames, seen)
        case ast.BoolOp(values=options):
            for option in options:
                yield from _follow(root, option, frames, seen)
        case ast.IfExp(_, one, other):
            # The condition may be a setting.
            yield DeviceSource(None, frames[0])
            yield from _follow(root, one, frames, seen)
            yield from _follow(root, other, frames, seen)
        case ast.Name(name) if function and name not in seen:
            found = list(_as_parameter(root, function, name, frames))
            for assigned in _assigned(function, name):
                found += _follow(root, assigned, frames, (*seen, name))
            yield from found or [DeviceSource(None, frames[0])]
        case _:
            yield DeviceSource(value, frames[0])


def _assigned(function: Function, name: str) -> Iterator[ast.expr | None]:
    """Each value that the variable is given, and None for each that is not simply assigned."""
    values = dict(_assignments(ast.walk(function)))
    stores = [
        node
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
    ]
    yield from map(values.get, stores)
    if stores[1:]:
        yield None  # A setting may choose between them.


def _as_parameter(
    root: Path, function: Function, name: str, frames: tuple[Frame, ...]
) -> Iterator[DeviceSource]:
    declared = function.args
    in_order = [
        each.arg for each in (*declared.posonlyargs, *declared.args) if each.arg not in ("self", "cls")
    ]
    defaults: dict[str, ast.expr | None] = dict(zip(in_order[::-1], declared.defaults[::-1], strict=False))
    defaults |= dict(zip((each.arg for each in declared.kwonlyargs), declared.kw_defaults, strict=True))
    if name not in (*in_order, *defaults):
        return
    call = _running_at(root, frames[1].span)[0] if frames[1:] else None
    if call is None or _unpacks(call):
        yield DeviceSource(None, frames[0])
    elif given := _argument(call, name, in_order.index(name) if name in in_order else None):
        yield from _follow(root, given, frames[1:])
    else:
        yield from _follow(root, defaults.get(name), frames, (name,))


def _unpacks(call: ast.Call) -> bool:
    return any(isinstance(each, ast.Starred) for each in call.args) or not all(
        each.arg for each in call.keywords
    )


def _argument(call: ast.Call, name: str, position: int | None) -> ast.expr | None:
    by_position = call.args[position] if position is not None and position < len(call.args) else None
    return next((each.value for each in call.keywords if each.arg == name), by_position)


@functools.lru_cache(maxsize=1024)
def _running_at(root: Path, span: Span) -> tuple[ast.Call | None, Function | None]:
    """The call, and the function around it."""
    call, function = None, None
    for node in ast.walk(_parsed(root / span.path)):
        if isinstance(node, Function) and node.lineno <= span.line <= (node.end_lineno or 0):
            function = node
        if isinstance(node, ast.Call) and _ends_with(node, span):
            call = node
    return call, function


@functools.lru_cache(maxsize=16)
def _parsed(file: Path) -> ast.AST:
    return ast.parse("".join(linecache.getlines(str(file))))

"""Finds a tensor that must be on the same device as a new one, or the original would have failed."""

import ast
from collections.abc import Iterator

from devfix.analysis import scopes, vocabulary
from devfix.analysis.code import last_name, start_of
from devfix.analysis.narrowing import conditions_of
from devfix.analysis.programs import Project
from devfix.analysis.values.origins import origins_of
from devfix.analysis.values.receivers import is_tensor
from devfix.analysis.variables import is_on_self, readers, statement_of, writers

_ELEMENTWISE = frozenset(
    {"add", "sub", "mul", "div", "masked_fill", "matmul", "mm", "bmm", "where", "max", "min"}
)
_JOINS = ("torch.cat", "torch.stack", "torch.concat")
_STAYS = (vocabulary.VIEWS - {"values", "items", "get", "numpy"}) | {
    "long",
    "bool",
    "half",
    "repeat",
    "clone",
}


def other_operands(project: Project, made: ast.AST, tensors: frozenset[str]) -> Iterator[str]:
    """The variables that it meets in one operation. `tensors` are those that a trace showed to be tensors."""
    for operation, operand in _meetings(project, made, tensors):
        name = _variable(operand)
        if name is None or not _holds_same_value(project, name, made):
            continue
        # A number, or a CPU tensor with no dimensions, goes with a tensor on any device.
        if project.called(operation) in _JOINS or name.id in tensors or _has_dimensions(project, name):
            yield name.id


def proved_operands(project: Project, made: ast.AST) -> Iterator[str]:
    """Those that it meets on every path, and that the source alone shows to have dimensions."""
    code = project.code
    for operation, operand in _meetings(project, made, frozenset()):
        name = _variable(operand)
        if name and _holds_same_value(project, name, made) and _always_follows(project, made, operation):
            is_measured = _has_dimensions(project, name) and set(_measures(project, name)) != {"layer"}
            is_skipped = not set(conditions_of(code, operation)) <= set(conditions_of(code, made))
            if (project.called(operation) in _JOINS or is_measured) and not is_skipped:
                yield name.id


def _always_follows(project: Project, first: ast.AST, second: ast.AST) -> bool:
    code = project.code
    start, end = statement_of(code, first), statement_of(code, second)
    block = scopes.block_of(start, code.parent(start))
    if end not in block or start_of(end) < start_of(start):
        return False
    between = (each for part in block[block.index(start) : block.index(end)] for each in ast.walk(part))
    is_deferred = any(
        isinstance(each, scopes.Comprehension | ast.Lambda) and not code.contains(each, first)
        for each in code.ancestors(second)
    )
    return not is_deferred and not any(
        isinstance(each, ast.Return | ast.Break | ast.Continue) for each in between
    )


def _meetings(
    project: Project, value: ast.AST, tensors: frozenset[str], hops: int = 3
) -> Iterator[tuple[ast.AST, ast.AST]]:
    code, parent = project.code, project.code.parent(value)
    outer = code.parent(parent) if parent else None
    match parent:
        case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right):
            yield parent, right if left is value else left
        case ast.List(items) | ast.Tuple(items) if outer and project.called(outer) in _JOINS:
            yield from ((outer, each) for each in items if each is not value)
        case ast.Call() if project.called(parent) == "torch.autograd.Variable":
            yield from _meetings(project, parent, tensors, hops)
        case ast.Call(ast.Attribute(receiver, name), given) if name.rstrip("_") in _ELEMENTWISE:
            # A set and a replay buffer have an `add` too.
            if project.called(parent).startswith("torch.") or _is_surely_tensor(project, receiver, tensors):
                yield from ((parent, each) for each in (receiver, *given) if each is not value)
        case ast.Attribute(_, name) if isinstance(outer, ast.Call) and outer.func is parent:
            if name in _STAYS or vocabulary.writes_in_place(name) or name == "requires_grad_":
                yield from _meetings(project, outer, tensors, hops)
        case ast.Assign([ast.Name() as target]) if hops:
            conditions = set(conditions_of(project.code, value))
            for read in readers(code, target):
                is_sure = set(conditions_of(code, read)) <= conditions and writers(code, read) == [target]
                if is_sure and code.scope_of(read) is code.scope_of(value):
                    yield from _meetings(project, read, tensors, hops - 1)


def _variable(operand: ast.AST) -> ast.Name | None:
    match operand:
        case ast.Name():
            return operand
        case ast.Call(ast.Attribute(inner, name)) if name in _STAYS:
            return _variable(inner)
    return None


def _holds_same_value(project: Project, read: ast.Name, earlier: ast.AST) -> bool:
    code = project.code
    binders, function = writers(code, read), code.scope_of(earlier)
    statement = statement_of(code, earlier)
    if read.id == "self" or not binders or any(code.scope_of(each) is not function for each in binders):
        return False
    # What the function itself sends to the GPU is better named by the device that it is sent to.
    is_moved = any(
        "cuda" in map(last_name, ast.walk(statement_of(code, each)))
        for each in binders
        if not isinstance(each, ast.arg)
    )
    updates = (each for each in code.named(read.id, ast.Name, function) if isinstance(each.ctx, ast.Store))
    is_rebound = any(
        start_of(statement) < start_of(each) < start_of(statement_of(code, read)) for each in updates
    )
    return not is_moved and not is_rebound and writers(code, code.stand_in(read.id, earlier)) == binders


def _is_surely_tensor(project: Project, operand: ast.AST, tensors: frozenset[str]) -> bool:
    name = _variable(operand)
    return all(
        isinstance(each, ast.Call) and is_tensor(project, each) for each in origins_of(project, operand).found
    ) or (
        name is not None
        and (name.id in tensors or not {"size", "layer"}.isdisjoint(_measures(project, name)))
    )


def _has_dimensions(project: Project, read: ast.Name) -> bool:
    measures = set(_measures(project, read))
    return bool(measures - {"len"}) or (bool(measures) and _is_surely_tensor(project, read, frozenset()))


def _measures(project: Project, read: ast.Name) -> Iterator[str]:
    """How the function relies on its dimensions: by `size`, by `shape` or `len`, or in a `layer`."""
    code = project.code
    for other in code.named(read.id, ast.Name, code.scope_of(read)):
        parent = code.parent(other)
        outer = code.parent(parent) if parent else None
        if not isinstance(other.ctx, ast.Load) or writers(code, other) != writers(code, read):
            continue
        if not set(conditions_of(project.code, other)) <= set(conditions_of(project.code, read)):
            continue
        match parent, outer:
            case ast.Attribute(_, "size"), ast.Call(args=given) if len(given) == 1 or isinstance(
                code.parent(outer), ast.Subscript
            ):
                yield "size"
            case ast.Call(func), _ if is_on_self(func) and "conv" in last_name(func):
                yield "layer"
            case ast.Attribute(_, "shape"), ast.Subscript():
                yield "shape"
            case ast.Call(), _ if last_name(parent) == "len":
                yield "len"

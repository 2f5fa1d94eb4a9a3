"""Python's rules of scope, for one file: what binds a name, and whether it has surely run."""

import ast
import functools
import itertools
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from devfix.analysis.imports import Import, bound_by

Position = tuple[int, int]
"""A line from 1, and a column in bytes."""
Place = Sequence[ast.AST]
"""A node, then each node around it, up to the module."""
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Def = ast.FunctionDef | ast.AsyncFunctionDef
_Scope = _Def | ast.Lambda | ast.ClassDef | Comprehension | ast.Module
_Index = Mapping[str, Sequence[ast.AST]]


def bounds(node: ast.AST) -> tuple[Position, Position]:
    at = vars(node)
    return (at["lineno"], at["col_offset"]), (at["end_lineno"], at["end_col_offset"])


def place_at(module: ast.Module, start: Position, end: Position) -> Place:
    """That of the smallest expression or statement that covers the range."""
    pending: list[Place] = [(module,)]
    found = pending[0]
    while pending:
        place = pending.pop()
        for child in _children_at(place[0], start):
            if not isinstance(child, ast.expr | ast.stmt) or start < bounds(child)[0]:
                # A definition's decorators lie ahead of its own start.
                pending += [(child, *place)] if not isinstance(child, ast.expr) else []
            elif end <= bounds(child)[1]:
                found = (child, *place)
                pending = [found]
                break
    return found


def scopes_at(place: Place) -> Sequence[ast.AST]:
    """Those in which a name is looked up, innermost first. A class's is seen only from its own body."""
    around = [
        each
        for each in place[1:] or place
        if isinstance(each, _Scope) and set(_run_outside(each)).isdisjoint(place)
    ]
    return around[:1] + [each for each in around[1:] if not isinstance(each, ast.ClassDef)]


def home_of(name: str, place: Place) -> ast.AST:
    """The scope whose variable the name is."""
    owners = (each for each in scopes_at(place) if name in binders(each) and name not in declared_in(each))
    return next(owners, place[-1])


@functools.lru_cache(maxsize=2**14)
def binders(scope: ast.AST) -> _Index:
    """By name, the scope's own targets, parameters, imports, definitions and captures, in source order."""
    outside, nodes = _run_outside(scope), []
    pending = list(ast.iter_child_nodes(scope))
    while pending:
        if (node := pending.pop()) not in outside:
            nodes.append(node)
            pending += _run_outside(node) if isinstance(node, _Scope) else ast.iter_child_nodes(node)
            if isinstance(node, Comprehension):
                pending += (each.target for each in ast.walk(node) if isinstance(each, ast.NamedExpr))
    return _by_name((name, node) for node in nodes for name in names_bound_by(node))


def names_bound_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(name, context):
            return [] if isinstance(context, ast.Load) else [name]
        case ast.Import() | ast.ImportFrom():
            return [name for name, _ in bound_by(node)]
        case ast.arg(name) | ast.MatchMapping(rest=str(name)):
            return [name]
    # Definitions, `except ... as` and the other captures of `match`.
    label = None if isinstance(node, ast.alias) else getattr(node, "name", None)
    return [label] if isinstance(label, str) else []


@functools.lru_cache(maxsize=2**12)
def declared_in(scope: ast.AST) -> set[str]:
    """The names that a `global` or `nonlocal` declares, in the scope or below it."""
    return {
        name for each in ast.walk(scope) if isinstance(each, ast.Global | ast.Nonlocal) for name in each.names
    }


def block_of(statement: ast.AST, owner: ast.AST | None) -> list[Any]:
    """The block of `owner` that the statement stands in. Empty if it stands in none."""
    blocks = (getattr(owner, field, None) for field in ("body", "orelse", "finalbody"))
    return next((each for each in blocks if isinstance(each, list) and statement in each), [])


def sure_binding(name: str, place: Place) -> ast.AST | None:
    """The nearest binding that runs on every path to the place, within its function.

    It is an earlier statement, a parameter, or the target of a loop, a `with` or a comprehension around it.
    """
    for child, around in itertools.pairwise(place):
        block = block_of(child, around)
        earlier = _sure_statements(around, block[0]).get(name, ()) if block else ()
        if found := [each for each in earlier if bounds(each) < bounds(child)]:
            return found[-1]
        is_in_body = block is getattr(around, "body", None) or child is getattr(around, "body", None)
        if is_in_body or (isinstance(around, Comprehension) and child not in around.generators):
            if target := next(
                (each for each in _bound_on_entry(around) if names_bound_by(each) == [name]), None
            ):
                return target
            if isinstance(around, _Def):
                break
    return None


def is_bound(name: str, place: Place) -> bool:
    """Whether the name has a value there on every path. The module stands for its own end.

    A function is taken to be called after the whole of the code around it has run.
    """
    if sure_binding(name, place):
        return True
    inner, *outer = (each for each in scopes_at(place) if isinstance(each, _Def | ast.Module))
    for scope in outer if len(place) > 1 else [inner]:
        if inner is not scope and name in binders(inner):
            return False
        parameters = (each.arg for each in _bound_on_entry(scope) if isinstance(each, ast.arg))
        if name in parameters or (scope.body and name in _sure_statements(scope, scope.body[0])):
            return True
        inner = scope
    return False


@functools.lru_cache(maxsize=2**12)
def assignments_in(node: ast.AST) -> _Index:
    """By name, the targets at any depth below `node`, but for the variables of comprehensions."""
    parts = list(ast.walk(node))
    own = {each for part in parts if isinstance(part, ast.comprehension) for each in _unpacked(part.target)}
    stores = (each for each in parts if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store))
    return _by_name((each.id, each) for each in stores if each not in own)


@functools.lru_cache(maxsize=2**12)
def writes_in(node: ast.AST) -> _Index:
    """By name, where a variable's object is changed below `node`: `x[0] = 1`, `x += 1`, `x.zero_()`."""
    written: list[ast.expr] = []
    for part in ast.walk(node):
        match part:
            case (
                ast.AugAssign(target)
                | ast.Attribute(target, _, ast.Store())
                | ast.Subscript(target, _, ast.Store())
            ):
                written.append(target)
            case ast.Call(ast.Attribute(target, name)) if name.endswith("_") and not name.endswith("__"):
                written.append(target)
    roots = map(_root, written)
    return _by_name((each.id, each) for each in roots if isinstance(each, ast.Name))


def imported_at(place: Place) -> dict[str, str]:
    """Each name that surely stands for something imported there, with the dotted name of that."""
    found: dict[str, str] = {}
    for scope in reversed(scopes_at(place)):
        found = {name: target for name, target in found.items() if name not in binders(scope)}
        found |= _only_imported(scope)
    return {name: target for name, target in found.items() if is_bound(name, place)}


def spelling(dotted: str, place: Place) -> tuple[str, str]:
    """The shortest way to write `dotted` there, and the name to import its package as, if it must be."""
    spellings = [
        name + dotted.removeprefix(target)
        for name, target in imported_at(place).items()
        if f"{dotted}.".startswith(f"{target}.")
    ]
    if spellings:
        return min(spellings, key=len), ""
    package = name = dotted.partition(".")[0]
    while not _can_import_as(name, package, place):
        name = f"_{name}"
    return name + dotted.removeprefix(package), name


def _can_import_as(name: str, package: str, place: Place) -> bool:
    """Whether a new import at the top of the file replaces nothing, and nothing hides it at the place."""
    *inner, module = scopes_at(place)
    if any(name in binders(each) for each in inner):
        return False
    others = {each for each in binders(module).get(name, ()) if _target_of(each, name) != package}
    has_star = "*" in binders(module)
    for node in ast.walk(module) if others or has_star else ():
        if isinstance(node, ast.ExceptHandler):
            others -= set(ast.walk(node))  # These stand in for a package that is missing.
        elif has_star and isinstance(node, ast.Call) and getattr(node.func, "id", "") == name:
            return False
    return not others


@functools.lru_cache(maxsize=2**12)
def _only_imported(scope: ast.AST) -> dict[str, str]:
    targets = {name: {_target_of(each, name) for each in nodes} for name, nodes in binders(scope).items()}
    return {name: found.pop() for name, found in targets.items() if len(found) == 1 and all(found)}


def _target_of(binder: ast.AST, name: str) -> str:
    return dict(bound_by(binder))[name] if isinstance(binder, Import) else ""


@functools.lru_cache(maxsize=2**14)
def _sure_statements(owner: ast.AST, first: ast.stmt) -> _Index:
    """By name, the statements that surely bind it, in the block that starts with `first`."""
    return _by_name((name, each) for each in block_of(first, owner) for name in _surely_bound([each]))


def _surely_bound(block: Iterable[ast.stmt]) -> set[str]:
    names: set[str] = set()
    for statement in block:
        match statement:
            case ast.Assign(targets):
                names.update(each.id for target in targets for each in _unpacked(target))
            case ast.AugAssign(ast.Name(name)) | ast.AnnAssign(ast.Name(name), _, ast.expr()):
                names.add(name)
            case ast.With(_, body) | ast.AsyncWith(_, body):
                names |= _surely_bound(body)
            case ast.If(_, body, orelse):
                names |= _surely_bound(body) & _surely_bound(orelse)
            case ast.Try(body, handlers) if all(isinstance(each.body[-1], ast.Raise) for each in handlers):
                names |= _surely_bound(body)
            case _:
                names.update(names_bound_by(statement))
    return names


def _bound_on_entry(owner: ast.AST) -> list[ast.AST]:
    """The parameters or targets that have their values when the owner's body starts."""
    match owner:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
            return [each for each in ast.iter_child_nodes(owner.args) if isinstance(each, ast.arg)]
        case ast.For(target) | ast.AsyncFor(target):
            return [*_unpacked(target)]
        case ast.With(items) | ast.AsyncWith(items):
            return [each for item in items for each in _unpacked(item.optional_vars)]
    return [each for clause in getattr(owner, "generators", ()) for each in _unpacked(clause.target)]


def _run_outside(scope: ast.AST) -> list[ast.AST]:
    """Its parts that the scope around it evaluates: decorators, defaults, bases, and the first iterable."""
    match scope:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
            defaults = filter(None, (*scope.args.defaults, *scope.args.kw_defaults))
            return [*getattr(scope, "decorator_list", ()), *defaults]
        case ast.ClassDef():
            return [*scope.decorator_list, *scope.bases, *scope.keywords]
    return [scope.generators[0].iter] if isinstance(scope, Comprehension) else []


def _unpacked(target: ast.AST | None) -> list[ast.Name]:
    if isinstance(target, ast.Tuple | ast.List | ast.Starred):
        return [each for part in ast.iter_child_nodes(target) for each in _unpacked(part)]
    return [target] if isinstance(target, ast.Name) else []


def _root(node: ast.expr) -> ast.expr:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node


def _by_name(pairs: Iterable[tuple[str, ast.AST]]) -> _Index:
    found = defaultdict(list)
    for name, node in sorted(pairs, key=lambda pair: bounds(pair[1])):
        found[name].append(node)
    return dict(found)


def _children_at(node: ast.AST, position: Position) -> Iterator[ast.AST]:
    """Of each block, only the first statement that does not end before the position."""
    for _, value in ast.iter_fields(node):
        items = value if isinstance(value, list) else [value]
        if items and isinstance(items[0], ast.stmt):
            first = bisect_left(items, position, key=lambda each: bounds(each)[1])
            items = items[first : first + 1]
        yield from (each for each in items if isinstance(each, ast.AST))

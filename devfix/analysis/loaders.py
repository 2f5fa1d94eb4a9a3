"""Who takes what a data set or a collate function gives? Follows it through the loaders that hold it."""

import ast
import builtins
from collections.abc import Iterator

from devfix.analysis import vocabulary
from devfix.analysis.calls import callees, callers, parameter_for
from devfix.analysis.code import Code, last_name
from devfix.analysis.reach import Key, Occurrence, usages
from devfix.analysis.values.steps import key_in
from devfix.analysis.variables import are_related, readers, writers

_BUDGET = 500
_ITERATING = ("iter", "list", "tuple", "enumerate", "zip", "map", "reversed")
Holder = tuple[ast.AST, tuple[Key, ...]]
"""An expression that gives the source of batches, or has it under these keys, outermost last."""


def takers(code: Code, move: ast.AST) -> Iterator[ast.AST]:
    """Each loop, comprehension, subscript and call that gets what `move` gives, outside a loader."""
    filled = (
        each.node for each in usages(code, [Occurrence(move)]) if last_name(each.node).endswith("Dataset")
    )
    pending: list[Holder] = [(each, ()) for each in (*filled, *_sources_around(code, move))]
    seen: set[Holder] = set()
    while pending and len(seen) < _BUDGET:
        if (holder := pending.pop(0)) in seen:
            continue
        seen.add(holder)
        for found in _step(code, *holder):
            if isinstance(found, tuple):
                pending.append(found)
            elif vocabulary.runs_in_loader(code, found):
                pending += [(each, ()) for each in _sources_around(code, found)]
            else:
                yield found


def _sources_around(code: Code, node: ast.AST) -> Iterator[ast.AST]:
    """Where the function that `node` is in is named, or its class is instantiated."""
    function, owner = code.scope_of(node), code.class_of(node)
    name = last_name(function)
    if isinstance(function, ast.Lambda):
        yield function
    elif owner and (name.startswith("__") or name == "forward" or vocabulary.is_in_dataset(code, node)):
        around = (code.parent(each) for each in code.named(owner.name, ast.Name))
        heirs = (each for each in around if isinstance(each, ast.ClassDef) and are_related(owner, each))
        yield from (made for each in (owner, *heirs) for made in code.named(each.name, ast.Call))
    if name and not name.startswith("__") and name != "forward":
        yield from (*code.named(name, ast.Name), *code.named(name, ast.Attribute))


def _step(code: Code, node: ast.AST, inside: tuple[Key, ...]) -> Iterator[Holder | ast.AST]:
    match parent := code.parent(node):
        case ast.Assign(targets, value) if value is node:
            yield from (each for target in targets for each in _stored(code, target, inside))
        case ast.AnnAssign(target) | ast.NamedExpr(target):
            yield from _stored(code, target, inside)
        case ast.For(target) | ast.comprehension(target):
            yield from _stored(code, target, inside[:-1]) if inside else [parent]
        case ast.Subscript(value, key) if value is node:
            if not inside:
                yield parent
            elif None in (key_in(key), inside[-1]) or key_in(key) == inside[-1]:
                yield parent, inside[:-1]
        case ast.Tuple(items) | ast.List(items):
            yield parent, (*inside, next(index for index, each in enumerate(items) if each is node))
        case ast.Dict() | ast.DictComp() | ast.ListComp():
            yield parent, (*inside, None)
        case ast.IfExp() | ast.BoolOp() | ast.BinOp() | ast.Attribute(_, "dataset" | "collate_fn"):
            yield parent, inside
        case ast.Attribute(_, "items" | "values" as name) if inside and (call := code.parent(parent)):
            yield call, (*inside[:-1], *[1] * (name == "items"), None)
        case ast.Return():
            yield from ((each, inside) for each in callers(code, code.scope_of(parent)))
        case ast.Call(function) if function is node:
            yield parent
        case ast.Call():
            yield from _passed(code, parent, node, inside)
        case ast.keyword() if isinstance(call := code.parent(parent), ast.Call):
            yield from _passed(code, call, node, inside)


def _stored(code: Code, target: ast.AST, inside: tuple[Key, ...]) -> Iterator[Holder]:
    match target:
        case ast.Tuple(items) | ast.List(items):
            for index, item in enumerate(items):
                if not inside or inside[-1] in (index, None):
                    yield from _stored(code, item, inside[:-1])
        case ast.Attribute(ast.Name() as loader, "collate_fn" | "transform") if loader.id != "self":
            yield from ((each, ()) for binder in writers(code, loader) for each in readers(code, binder))
        case ast.Subscript(ast.Name() | ast.Attribute() as container):
            reads = (each for binder in writers(code, container) for each in readers(code, binder))
            yield from ((each, (*inside, None)) for each in reads if each is not container)
        case ast.Name() | ast.Attribute() | ast.arg():
            yield from ((each, inside) for each in readers(code, target))


def _passed(code: Code, call: ast.Call, node: ast.AST, inside: tuple[Key, ...]) -> Iterator[Holder | ast.AST]:
    name = last_name(call)
    if functions := callees(code, call):
        for parameter in filter(None, (parameter_for(code, each, call, node) for each in functions)):
            yield from _stored(code, parameter, inside)
    elif name == "next":
        yield call
    elif name in _ITERATING or name not in vars(builtins):
        # A library's wrapper, such as `DataLoader`, `ConcatDataset`, `partial` or `tqdm`.
        yield call, ()

"""Why one step back from an expression may miss a value. A step has no gap only where the source shows it."""

import ast
import functools
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from devfix.analysis.calls import callees, callers, has_stars, passed_to
from devfix.analysis.code import Code, last_name
from devfix.analysis.unknown import Unknown
from devfix.analysis.variables import assigned_value, has_known_writers, is_bound_only_by, writers
from devfix.analysis.vocabulary import package_of


class Reason(Enum):
    BUDGET = "there is too much code to follow"
    DEPTH = "the value comes from too far away"
    VARIABLE = "the variable may get a value in a way that is not followed"
    CALLERS = "not every caller of the function is known"
    ARGUMENT = "a call does not show what it passes"
    CALL = "it is not known what the call gives"
    ATTRIBUTE = "attributes are matched only by name"
    ITEM = "the container may hold something else"
    TEST = "a test is only assumed to rule something out"
    EXPRESSION = "the source does not tell what the expression gives"


class Gap(NamedTuple):
    reason: Reason
    node: ast.AST


def gaps_at(code: Code, node: ast.AST) -> Iterator[Gap]:
    match node:
        case ast.Name(ctx=ast.Load()):
            if not has_known_writers(code, node):
                yield Gap(Reason.VARIABLE, node)
            yield from (each for binder in writers(code, node) for each in gaps_at(code, binder))
        case ast.Name() if not assigned_value(code, node):
            is_item = isinstance(code.parent(node), ast.For | ast.comprehension | ast.Tuple | ast.List)
            yield Gap(Reason.ITEM if is_item else Reason.VARIABLE, node)
        case ast.arg():
            yield from _gaps_in_callers(code, node)
        case ast.Attribute():
            yield Gap(Reason.ATTRIBUTE, node)
        case ast.Subscript():
            yield Gap(Reason.ITEM, node)
        case ast.Call() if not _calls_library(code, node) and not _has_known_results(code, node):
            yield Gap(Reason.CALL, node)
        case ast.NamedExpr() | ast.Starred() | ast.Await() | ast.Yield() | ast.YieldFrom():
            yield Gap(Reason.EXPRESSION, node)


def _gaps_in_callers(code: Code, parameter: ast.arg) -> Iterator[Gap]:
    function = code.scope_of(parameter)
    if not _has_known_callers(code, function):
        yield Gap(Reason.CALLERS, parameter)
    for call in callers(code, function):
        if has_stars(call) or parameter in passed_to(code, parameter, [call]):
            yield Gap(Reason.ARGUMENT, call)


@functools.lru_cache(maxsize=4096)
def _has_known_callers(code: Code, function: ast.AST) -> bool:
    """Whether the project calls it, and uses its name for nothing else."""
    name, called = last_name(function), {each.func for each in callers(code, function)}
    if not (called and _is_plain(code, function)) or isinstance(
        names := code.all_named(name, ast.Name), Unknown
    ):
        return False
    mentions = {*names, *code.named(name, ast.Attribute), *code.strings(name)}
    return mentions <= called and not any(each.asname for each in code.named(name, ast.alias))


def _calls_library(code: Code, call: ast.Call) -> bool:
    """A function of torch or NumPy is where a value comes from."""
    return package_of(code, call) in ("torch", "numpy") and not callees(code, call)


def _has_known_results(code: Code, call: ast.Call) -> bool:
    """Whether it calls a function of its own file, which always ends at a `return` with a value."""
    match call.func, callees(code, call):
        case ast.Name() as name, [function] if _is_plain(code, function):
            return (
                is_bound_only_by(code, name, function)
                and _never_falls_through(function.body)
                and not any(
                    isinstance(each, ast.Yield | ast.YieldFrom)
                    or (isinstance(each, ast.Return) and each.value is None)
                    for each in ast.walk(function)
                )
            )
    return False


def _is_plain(code: Code, function: ast.AST) -> bool:
    """A method may be overridden, and a decorator may change arguments and results."""
    return (
        isinstance(function, ast.FunctionDef) and not function.decorator_list and not code.class_of(function)
    )


def _never_falls_through(block: list[ast.stmt]) -> bool:
    match block:
        case [*_, ast.If(_, body, orelse)]:
            return _never_falls_through(body) and _never_falls_through(orelse)
    return bool(block) and isinstance(block[-1], ast.Return | ast.Raise)

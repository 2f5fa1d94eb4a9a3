"""Finds where the project casts or moves a module."""

import ast
import functools
import re

from devfix.analysis import vocabulary
from devfix.analysis.calls import KEEPS_MODULE, classes_of, root_name
from devfix.analysis.code import Code, last_name
from devfix.analysis.values.steps import sources_of

_MODULE_NAME = re.compile(r"(?i).*(model|net|network|module|encoder|decoder)")
_CASTS = ("half", "bfloat16", "double", "float", "type")


@functools.lru_cache(maxsize=2**16)
def may_be_module(code: Code, node: ast.AST, hops: int = 3) -> bool:
    while (
        isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in KEEPS_MODULE
    ):
        node = node.func.value
    if isinstance(node, ast.Call):
        return (
            (root_name(node) == "nn" and last_name(node) != "Parameter")
            or bool(classes_of(code, node))
            or (last_name(node) == "deepcopy" and any(may_be_module(code, each, hops) for each in node.args))
        )
    if last_name(node) == "self" or _MODULE_NAME.fullmatch(last_name(node)) or classes_of(code, node):
        return True
    return hops > 0 and any(may_be_module(code, each, hops - 1) for each in sources_of(code, node).found)


@functools.lru_cache(maxsize=16)
def module_casts(code: Code) -> list[ast.Call]:
    named = [call for name in _CASTS for call in code.named(name, ast.Call)]
    by_dtype = [
        call for call in code.named("to", ast.Call) if any(map(_may_be_dtype, (*call.args, *call.keywords)))
    ]
    return _on_modules(code, named + by_dtype)


@functools.lru_cache(maxsize=16)
def module_moves(code: Code) -> list[ast.Call]:
    calls = [call for name in ("to", "cuda", "cpu") for call in code.named(name, ast.Call)]
    return _on_modules(
        code, [call for call in calls if last_name(call) != "to" or vocabulary.device_given(call)]
    )


def _may_be_dtype(node: ast.AST) -> bool:
    return any(
        isinstance(each, ast.expr | ast.keyword)
        and vocabulary.is_dtype(each)
        and last_name(each) not in ("cuda", "is_available")
        for each in ast.walk(node)
    )


def _on_modules(code: Code, calls: list[ast.Call]) -> list[ast.Call]:
    return [
        each
        for each in calls
        if isinstance(each.func, ast.Attribute) and may_be_module(code, each.func.value)
    ]

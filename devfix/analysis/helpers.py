"""Recognises a function of the project that does nothing but move its argument, such as `move_to`."""

import ast

from devfix.analysis import vocabulary
from devfix.analysis.code import Code, last_name
from devfix.analysis.narrowing import ruled_out

_HARMLESS_CALLS = frozenset(
    {"to", "cuda", "Variable", "is_available", "is_tensor", "isinstance", "hasattr"}
    | {"items", "values", "type", "list", "tuple", "dict"}
)


def only_moves(code: Code, transfer: ast.AST) -> bool:
    """Whether the function around `transfer` computes nothing, and casts nothing."""
    function = code.scope_of(transfer)
    if not isinstance(function, ast.FunctionDef):
        return False
    for part in (part for statement in function.body for part in ast.walk(statement)):
        if any(isinstance(each, ast.Raise) for each in code.ancestors(part)):
            continue
        if isinstance(part, ast.Call):
            casts = any(vocabulary.is_dtype(each) for each in (*part.args, *part.keywords))
            if last_name(part) not in {*_HARMLESS_CALLS, function.name} or (
                last_name(part) == "to" and casts
            ):
                return False
        elif isinstance(part, ast.AugAssign) or (isinstance(part, ast.BinOp) and not _is_union(part)):
            return False
    return True


def passed_over(code: Code, transfer: ast.AST) -> frozenset[str]:
    """The kinds of value that such a function takes, and does not try to move."""
    refuses = any(isinstance(each, ast.Raise | ast.Assert) for each in ast.walk(code.scope_of(transfer)))
    match transfer:
        case ast.Call(ast.Attribute(moved)) if not refuses:
            return ruled_out(code, moved)
    return frozenset()


def _is_union(operation: ast.BinOp) -> bool:
    return isinstance(operation.op, ast.BitOr)

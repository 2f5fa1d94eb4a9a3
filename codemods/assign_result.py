"""`x.to(d)` as a statement becomes `x = x.to(d)`."""

import libcst as cst

from .parsed import Edit, ParsedSource
from .splice import surround
from .syntax import TRANSFERS, callee, elements, is_repeatable, receiver

_CASTS = ("float", "long", "half", "double")


def assign_result(source: ParsedSource, call: cst.Call) -> list[Edit]:
    target = _target(source, call)
    return (
        surround(source, call, f"{target} = ", "")
        if target and isinstance(source.parent(call), cst.Expr)
        else []
    )


def assign_results(source: ParsedSource, call: cst.Call) -> list[Edit]:
    """For a statement that is a tuple of transfers, `call` among them."""
    whole = source.parent(source.parent(call) or call)
    if not isinstance(whole, cst.Tuple) or not isinstance(source.parent(whole), cst.Expr):
        return []
    targets = [_target(source, each) if callee(each) in TRANSFERS else "" for each in elements(whole) or ()]
    return (
        surround(source, whole, f"{', '.join(targets)} = ", "") if len(targets) > 1 and all(targets) else []
    )


def _target(source: ParsedSource, call: cst.CSTNode) -> str:
    moved = receiver(call)
    while callee(moved) in _CASTS:
        moved = receiver(moved)
    is_target = isinstance(moved, cst.Name | cst.Attribute | cst.Subscript)
    return source.code(moved) if moved and is_target and is_repeatable(source, moved) else ""

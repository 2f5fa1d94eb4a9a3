"""`x.to(d)` as a statement becomes `x = x.to(d)`."""

import libcst as cst

from .source import Edit, Source
from .splice import surround
from .syntax import is_repeatable, receiver


def assign_result(source: Source, call: cst.Call) -> list[Edit]:
    moved = receiver(call)
    while isinstance(moved, cst.Call) and moved.args == () and _is_cast(moved):
        moved = receiver(moved)
    is_target = isinstance(moved, cst.Name | cst.Attribute | cst.Subscript)
    if moved is None or not is_target or not isinstance(source.parent(call), cst.Expr):
        return []
    return surround(source, call, f"{source.code(moved)} = ", "") if is_repeatable(source, moved) else []


def _is_cast(call: cst.Call) -> bool:
    return isinstance(call.func, cst.Attribute) and call.func.attr.value in (
        "float",
        "long",
        "half",
        "double",
    )

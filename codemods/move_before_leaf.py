"""A transfer goes ahead of whatever makes its tensor trainable."""

from collections.abc import Callable

import libcst as cst

from .parsed import Edit, ParsedSource
from .syntax import callee, device_argument, keyword, positional, receiver
from .transfer import append, remove, retarget


def move_before_leaf(
    source: ParsedSource, transfer: cst.Call, value_of: Callable[[cst.Name], cst.BaseExpression | None]
) -> list[Edit]:
    """`value_of` gives what a variable was surely assigned."""
    leaf = receiver(transfer)
    if leaf is None:
        return []
    casts = []
    while (
        isinstance(leaf, cst.Call)
        and callee(leaf) in ("float", "double", "half")
        and (inner := receiver(leaf))
    ):
        casts.append(Edit(source.outer_span(inner)[1], source.span(leaf)[1], ""))
        leaf = inner
    suffix = source.text[source.outer_span(leaf)[1] : source.span(transfer)[1]].strip()
    if isinstance(leaf, cst.Name):
        leaf = value_of(leaf)
    if not isinstance(leaf, cst.Call):
        return _detach_after(source, transfer)
    named, removal = device_argument(source, transfer), remove(source, transfer)
    removal += casts if removal else []
    data = receiver(leaf) if callee(leaf) == "requires_grad_" else None
    if callee(leaf) in ("Parameter", "Variable"):
        given = keyword(leaf, "data")
        data = given.value if given else next(iter(positional(leaf)), None)
    if removal and data is not None:
        return append(source, data, suffix) + removal
    if (
        removal
        and not casts
        and keyword(leaf, "requires_grad")
        and (named is not None or callee(transfer) == "cuda")
    ):
        return retarget(source, leaf, source.code(named) if named else '"cuda"') + removal
    return _detach_after(source, transfer)


def _detach_after(source: ParsedSource, transfer: cst.Call) -> list[Edit]:
    """Right for a bare tensor. A module's attribute would still not be registered."""
    assignment = source.parent(transfer)
    is_variable = isinstance(assignment, cst.Assign) and isinstance(assignment.targets[0].target, cst.Name)
    return append(source, transfer, ".detach().requires_grad_()") if is_variable else []

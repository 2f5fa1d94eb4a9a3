"""Puts a transfer behind a test, so that what is no tensor stays as it is."""

import libcst as cst

from .imports import reference
from .parsed import Edit, ParsedSource
from .splice import replace


def guarded(
    source: ParsedSource, at: cst.CSTNode, moved: str, unmoved: str, tensors: list[str]
) -> tuple[str, list[Edit]]:
    """Gives the expression and its imports. With no `tensors` to test, it only spares None."""
    if not tensors:
        return f"None if {unmoved} is None else {moved}", []
    is_tensor, imports = reference(source, "torch.is_tensor", at)
    return f"{moved} if {' and '.join(f'{is_tensor}({each})' for each in tensors)} else {unmoved}", imports


def in_place_of(source: ParsedSource, node: cst.BaseExpression, choice: str) -> list[Edit]:
    stands_alone = (
        isinstance(source.parent(node), cst.Arg | cst.Element | cst.Assign | cst.Return) or node.lpar
    )
    return replace(source, node, choice if stands_alone else f"({choice})")

"""An attribute that caches an expression gives way to the expression, at each place that reads it."""

from collections.abc import Callable

import libcst as cst

from .parsed import Edit, ParsedSource
from .splice import delete, own_line, replace
from .syntax import is_atom


def inline_attribute(
    source: ParsedSource, target: cst.Attribute, means_the_same: Callable[[cst.CSTNode], bool]
) -> list[Edit]:
    """`means_the_same` tells whether the expression can stand at a node."""
    line, owner = own_line(source, target), source.enclosing(target, cst.ClassDef)
    assignment = line.body[0] if line else None
    if line is None or owner is None or not isinstance(assignment, cst.Assign) or len(assignment.targets) > 1:
        return []
    reads = [
        node
        for node in source.search(source.module, cst.Attribute, mentioning=target.attr.value)
        if node.attr.value == target.attr.value and node is not target
    ]
    for read in reads:
        is_stored = isinstance(source.parent(read), cst.AssignTarget | cst.AugAssign)
        if is_stored or source.code(read) != source.code(target) or not source.contains(owner, read):
            return []
        if not means_the_same(read):
            return []
    text = source.code(assignment.value)
    text = text if is_atom(assignment.value) and not assignment.value.lpar else f"({text})"
    return delete(source, line) + [
        edit for read in reads for edit in replace(source, read, source.quoted(text, read))
    ]

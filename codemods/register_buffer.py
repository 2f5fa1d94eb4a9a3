"""`self.x = value` becomes `self.register_buffer("x", value, persistent=False)`."""

import libcst as cst

from .parsed import Edit, ParsedSource
from .splice import surround


def register_buffer(source: ParsedSource, target: cst.Attribute) -> list[Edit]:
    assignment = source.enclosing(target, cst.BaseSmallStatement)
    if not isinstance(assignment, cst.Assign | cst.AnnAssign) or assignment.value is None:
        return []
    if isinstance(assignment, cst.Assign) and [each.target for each in assignment.targets] != [target]:
        return []
    opening = f".register_buffer({source.quoted(repr(target.attr.value), target)}, "
    start, end = source.span(target.value)[1], source.outer_span(assignment.value)[0]
    [closing] = surround(source, assignment, "", ", persistent=False)")
    return [Edit(start, end, opening), closing]

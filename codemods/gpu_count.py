"""Makes the index of a GPU depend on how many there are. With enough of them, it is what it was."""

import libcst as cst

from .imports import reference
from .parsed import Edit, ParsedSource
from .splice import add_argument, surround
from .syntax import TAKES_A_CHOICE, callee, is_atom


def or_first(source: ParsedSource, literal: cst.BaseExpression, index: int) -> list[Edit]:
    """`literal` is the number `index`, or a string that holds it."""
    count, imports = _count(source, literal)
    first = source.code(literal).replace(str(index), "0")
    choice, parent = f" if {count} > {index} else {first}", source.parent(literal)
    # Where there is a second GPU, `is_available()` is true, so the two choices may form a chain.
    is_chained = isinstance(parent, cst.IfExp) and callee(parent.test) == "is_available"
    if is_chained or isinstance(parent, TAKES_A_CHOICE):
        return imports + surround(source, literal, "", choice)
    return imports + surround(source, literal, "(", choice + ")")


def wrapped_around(source: ParsedSource, index: cst.BaseExpression) -> list[Edit]:
    count, imports = _count(source, index)
    before, after = ("", "") if is_atom(index) else ("(", ")")
    if isinstance(source.parent(index), cst.BinaryOperation):
        return imports + surround(source, index, f"({before}", f"{after} % {count})")
    return imports + surround(source, index, before, f"{after} % {count}")


def only_present(source: ParsedSource, ids: cst.BaseExpression) -> list[Edit]:
    """For the indices from 0 up."""
    count, imports = _count(source, ids)
    return imports + surround(source, ids, "", f"[: {count}]")


def loaded_onto_first(source: ParsedSource, load: cst.Call, index: int) -> list[Edit]:
    count, imports = _count(source, load)
    location = f'map_location=None if {count} > {index} else {{"cuda:{index}": "cuda:0"}}'
    return imports + add_argument(source, load, source.quoted(location, load))


def _count(source: ParsedSource, at: cst.CSTNode) -> tuple[str, list[Edit]]:
    name, imports = reference(source, "torch.cuda.device_count", at)
    return f"{name}()", imports

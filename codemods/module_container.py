"""A plain list or dict becomes a `ModuleList`, `ModuleDict` or one of their kin."""

import libcst as cst

from .imports import reference
from .parsed import Edit, ParsedSource
from .splice import replace, surround


def container_kind(source: ParsedSource, value: cst.BaseExpression) -> str:
    """`List` or `Dict`, if the expression plainly builds one."""
    if isinstance(value, cst.List | cst.Tuple | cst.ListComp) or source.code(value) == "list()":
        return "List"
    return "Dict" if isinstance(value, cst.Dict | cst.DictComp) or source.code(value) == "dict()" else ""


def wrap_in_container(source: ParsedSource, value: cst.BaseExpression, container: str) -> list[Edit]:
    name, imports = reference(source, f"torch.nn.{container}", value)
    if source.code(value) in ("[]", "{}", "list()", "dict()"):
        return imports + replace(source, value, f"{name}()")
    if isinstance(value, cst.Tuple) and not value.lpar:
        return imports + surround(source, value, f"{name}([", "])")
    return imports + surround(source, value, f"{name}(", ")")

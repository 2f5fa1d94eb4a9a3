"""A plain list or dict becomes a `ModuleList`, `ModuleDict` or one of their kin."""

import libcst as cst

from .imports import reference
from .source import Edit, Source
from .splice import replace, surround


def wrap_in_container(source: Source, value: cst.BaseExpression, container: str) -> list[Edit]:
    name, imports = reference(source, f"torch.nn.{container}", value)
    if source.code(value) in ("[]", "{}", "list()", "dict()"):
        return imports + replace(source, value, f"{name}()")
    if isinstance(value, cst.Tuple) and not value.lpar:
        return imports + surround(source, value, f"{name}([", "])")
    return imports + surround(source, value, f"{name}(", ")")

"""The answer to a question that the source does not settle."""

import ast
from dataclasses import dataclass


@dataclass(frozen=True)
class Unknown:
    path: str
    """The file or folder where the search stopped."""
    reason: str
    node: ast.AST | None = None
    """The place in that file, if there is one."""

"""libcst rewrites: a parsed source and a node in, edits out. No edits: the rewrite does not apply."""

from . import flow, imports, modern_types, splice, syntax, transfer
from .assign_result import assign_result
from .container_branch import add_container_branch
from .inline_attribute import inline_attribute
from .module_container import wrap_in_container
from .move_before_leaf import move_before_leaf
from .register_buffer import register_buffer
from .source import Edit, Source, Statement

__all__ = [
    "Edit",
    "Source",
    "Statement",
    "add_container_branch",
    "assign_result",
    "flow",
    "imports",
    "inline_attribute",
    "modern_types",
    "move_before_leaf",
    "register_buffer",
    "splice",
    "syntax",
    "transfer",
    "wrap_in_container",
]

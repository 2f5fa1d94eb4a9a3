"""libcst rewrites: a parsed source and a node in, edits out. No edits: the rewrite does not apply."""

from . import devices, flow, generators, imports, modern_types, splice, statements, syntax, transfer
from .assign_result import assign_result, assign_results
from .container_branch import add_container_branch
from .inline_attribute import inline_attribute
from .module_container import container_kind, wrap_in_container, wrap_inner_containers
from .move_before_leaf import move_before_leaf
from .move_nested import move_nested
from .parsed import Edit, ParsedSource, Statement
from .register_buffer import register_buffer
from .store_in_collection import store_in_collection

__all__ = [
    "Edit",
    "ParsedSource",
    "Statement",
    "add_container_branch",
    "assign_result",
    "assign_results",
    "container_kind",
    "devices",
    "flow",
    "generators",
    "imports",
    "inline_attribute",
    "modern_types",
    "move_before_leaf",
    "move_nested",
    "register_buffer",
    "splice",
    "statements",
    "store_in_collection",
    "syntax",
    "transfer",
    "wrap_in_container",
    "wrap_inner_containers",
]

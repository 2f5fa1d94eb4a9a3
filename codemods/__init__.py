"""libcst rewrites: a parsed source and a node in, edits out. No edits: the rewrite does not apply."""

from . import (
    availability,
    chunks,
    comparisons,
    default_device,
    devices,
    events,
    gates,
    generators,
    gpu_count,
    imports,
    modern_types,
    splice,
    statements,
    syntax,
    transfer,
    type_guard,
)
from .assign_result import assign_result, assign_results
from .attribute_to_property import attribute_to_property
from .container_branch import add_container_branch
from .dispatched import move_unless_dispatched
from .inline_attribute import inline_attribute
from .module_container import container_kind, wrap_in_container
from .move_before_leaf import move_before_leaf
from .move_nested import move_nested
from .parsed import UNREADABLE, Edit, ParsedSource, Statement
from .per_item_device import loop_around, make_beside_item
from .register_buffer import register_buffer
from .split_sequential import call_in_parts
from .store_in_collection import store_in_collection
from .write_back import write_back

__all__ = [
    "UNREADABLE",
    "Edit",
    "ParsedSource",
    "Statement",
    "add_container_branch",
    "assign_result",
    "assign_results",
    "attribute_to_property",
    "availability",
    "call_in_parts",
    "chunks",
    "comparisons",
    "container_kind",
    "default_device",
    "devices",
    "events",
    "gates",
    "generators",
    "gpu_count",
    "imports",
    "inline_attribute",
    "loop_around",
    "make_beside_item",
    "modern_types",
    "move_before_leaf",
    "move_nested",
    "move_unless_dispatched",
    "register_buffer",
    "splice",
    "statements",
    "store_in_collection",
    "syntax",
    "transfer",
    "type_guard",
    "wrap_in_container",
    "write_back",
]

"""In a loop over layers, factories that all name one device come to name that of each layer."""

from collections.abc import Sequence

import libcst as cst

from .devices import of_tensor
from .parsed import Edit, ParsedSource
from .splice import replace
from .syntax import path_text, unused_name
from .transfer import retarget

Loop = cst.For | cst.CompFor


def loop_around(source: ParsedSource, node: cst.CSTNode) -> Loop | None:
    """The innermost loop or comprehension clause of the node's function."""
    for around in source.ancestors(node):
        if isinstance(around, cst.ListComp | cst.DictComp | cst.GeneratorExp):
            return around.for_in
        if isinstance(around, cst.For | cst.FunctionDef):
            return around if isinstance(around, cst.For) else None
    return None


def make_beside_item(
    source: ParsedSource, factories: Sequence[cst.Call], item: str, weight: str
) -> list[Edit]:
    """`item` is the loop's variable, and `weight` the path from it to one of its tensors."""
    edits = []
    for factory in factories:
        loop, name = loop_around(source, factory), item
        if loop and item == "_":
            singular = path_text(loop.iter).rpartition(".")[2].removesuffix("s")
            name = unused_name(
                source,
                source.scope_of(factory),
                singular if singular.isidentifier() else "layer",
                "layer",
                "item",
            )
            unnamed = [each for each in source.walk(loop.target, cst.Name) if each.value == "_"]
            if len(unnamed) != 1:
                return []
            edits += replace(source, unnamed[0], name)
        edits += retarget(source, factory, of_tensor(name + weight))
    return list(dict.fromkeys(edits))

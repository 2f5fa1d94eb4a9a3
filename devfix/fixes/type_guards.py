"""The same transfer behind a type guard, for a value that cannot be shown to be a tensor."""

import dataclasses
from collections.abc import Iterator

import libcst as cst

from devfix.common.bundled import codemods
from devfix.fixes.proposal import Rewrite


def with_type_guards(rewrite: Rewrite) -> Iterator[Rewrite]:
    """The lightest guard first, which only spares None."""
    if len(rewrite.effects) != 1 or len(rewrite.edits) != 1:
        return
    [effect], [edit], source = rewrite.effects, rewrite.edits, rewrite.site.source
    node = effect.node
    if effect.how == "copied" and isinstance(node, cst.Name | cst.Attribute | cst.Subscript):
        if not codemods.syntax.is_repeatable(source, node) or edit.start != edit.end:
            return
        unmoved = source.code(node)
        moved = unmoved + edit.text
    elif effect.is_rebinding and edit.text.strip().startswith(f"{effect.name} = "):
        unmoved, moved = effect.name, edit.text.strip().removeprefix(f"{effect.name} = ")
    else:
        return
    owner = effect.device.removesuffix(".device")
    seen = rewrite.site.bindings.get(owner)
    is_tensor = owner != effect.device and "(" not in owner and (seen is None or seen.kind == "tensor")
    of_owner = [[owner], [unmoved, owner]] if is_tensor else []
    for tensors in ([], [unmoved], *of_owner):
        choice, imports = codemods.type_guard.guarded(source, node, moved, unmoved, tensors)
        if isinstance(node, cst.BaseExpression) and not effect.is_rebinding:
            edits = codemods.type_guard.in_place_of(source, node, choice)
        else:
            edits = [dataclasses.replace(edit, text=edit.text.replace(moved, choice))]
        title = f"{rewrite.title}, {'where that is possible' if tensors else 'unless it is None'}"
        yield dataclasses.replace(rewrite, title=title, edits=[*imports, *edits])

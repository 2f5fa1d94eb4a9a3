"""Adds a statement that moves every tensor in a batch of nested lists and dicts."""

from .imports import reference
from .parsed import Edit, ParsedSource, Statement
from .splice import insert_before
from .syntax import unused_name


def move_nested(
    source: ParsedSource, before: Statement, name: str, containers: list[str], device: str
) -> list[Edit]:
    """`containers` goes from the outside in: a list of dicts is `["list", "dict"]`."""
    if containers not in (["dict"], ["list"], ["list", "dict"]):
        return []
    is_tensor, imports = reference(source, "torch.is_tensor", before)
    key, value, item = (
        unused_name(source, before, *names) for names in (("k", "key"), ("v", "value"), ("t", "item"))
    )
    moved = f"{value}.to({source.quoted(device, before)}) if {is_tensor}({value}) else {value}"
    if containers == ["list"]:
        rebuilt = f"[{moved} for {value} in {name}]"
    elif containers == ["dict"]:
        rebuilt = f"{{{key}: {moved} for {key}, {value} in {name}.items()}}"
    else:
        rebuilt = f"[{{{key}: {moved} for {key}, {value} in {item}.items()}} for {item} in {name}]"
    return imports + insert_before(source, before, f"{name} = {rebuilt}")

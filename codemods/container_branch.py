"""A helper that moves nested batches learns the kind of container that it skips."""

import libcst as cst

from .parsed import Edit, ParsedSource
from .splice import insert_before
from .syntax import parameters, path_text, receiver, unused_name


def add_container_branch(source: ParsedSource, transfer: cst.Call, container: str) -> list[Edit]:
    """`transfer` is the helper's `return item.to(device)`; `container` is `list` or `dict`."""
    helper, moved = source.enclosing(transfer, cst.FunctionDef), receiver(transfer)
    if helper is None or moved is None or not isinstance(source.parent(transfer), cst.Return):
        return []
    item, last = path_text(moved), helper.body.body[-1]
    names = [each.name.value for each in parameters(helper)]
    is_plain = len(names) == len(helper.params.params) and "self" not in names[:1]
    tested = {name.value.lower() for name in source.walk(helper.body, cst.Name)}
    if not is_plain or item not in names or container in tested:
        return []
    if not isinstance(last, cst.SimpleStatementLine) or source.code(last) != f"return {item}":
        return []
    key, value = unused_name(source, helper.params, "key"), unused_name(source, helper.params, "value")
    call = f"{helper.name.value}({', '.join(value if name == item else name for name in names)})"
    rebuilt = {
        "list": f"[{call} for {value} in {item}]",
        "dict": f"{{{key}: {call} for {key}, {value} in {item}.items()}}",
    }[container]
    return insert_before(
        source,
        last,
        f"if isinstance({item}, {container}):",
        f"{source.module.default_indent}return {rebuilt}",
    )

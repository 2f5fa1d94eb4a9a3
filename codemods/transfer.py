"""Adds, retargets or removes a `.to()`."""

import re

import libcst as cst

from .imports import reference
from .parsed import Edit, ParsedSource
from .splice import add_argument, delete, own_line, replace, surround
from .syntax import (
    callee,
    device_argument,
    is_atom,
    is_dtype,
    keyword,
    path_text,
    positional,
    receiver,
    unused_name,
)


def suffix_to(device: str) -> str:
    return f".to({device})"


def suffix_to_host(*, detach: bool = False) -> str:
    return ".detach().cpu()" if detach else ".cpu()"


def to_device(source: ParsedSource, node: cst.BaseExpression, device: str) -> list[Edit]:
    return append(source, node, suffix_to(device))


def array_to_device(source: ParsedSource, array: cst.BaseExpression, device: str) -> list[Edit]:
    as_tensor, imports = reference(source, "torch.as_tensor", array)
    return imports + surround(source, array, f"{as_tensor}(", f", device={device})")


def append(source: ParsedSource, node: cst.BaseExpression, suffix: str) -> list[Edit]:
    """`node` becomes `node.suffix`, in parentheses if it needs them."""
    suffix = source.quoted(suffix, node)
    return surround(source, node, "", suffix) if is_atom(node) else surround(source, node, "(", ")" + suffix)


def send(source: ParsedSource, node: cst.BaseExpression, device: str) -> list[Edit]:
    """Moves the value of `node`. A move that is already there is replaced, and a cast takes the device."""
    if isinstance(node, cst.Call) and _names_a_device(source, node):
        return retarget(source, node, device)
    if isinstance(node, cst.Call) and callee(node) == "to" and len(node.args) == 1:
        [only] = node.args
        if keyword(node, "dtype") or (positional(node) and is_dtype(source, only.value)):
            return add_to_cast(source, node, device)
    return to_device(source, node, device)


def add_to_cast(source: ParsedSource, cast: cst.Call, device: str) -> list[Edit]:
    """`x.to(dtype)` becomes `x.to(device, dtype)`."""
    start, label = source.span(cast.args[0])[0], "device=" if keyword(cast, "dtype") else ""
    return [Edit(start, start, f"{label}{source.quoted(device, cast)}, ", -(10**6))]


def send_each(
    source: ParsedSource, node: cst.BaseExpression, kind: str, suffix: str, *, only_tensors: bool
) -> list[Edit]:
    """Moves the items of a `list`, `tuple` or `dict` into a new one of that kind."""
    line, in_suffix = source.statement(node), re.findall(r"\w+", suffix)
    names = ("v", "value") if kind == "dict" else ("t", "item")
    item = unused_name(source, line, *(name for name in names if name not in in_suffix))
    key, moved = unused_name(source, line, "k", "key"), item + source.quoted(suffix, node)
    is_tensor, imports = reference(source, "torch.is_tensor", node) if only_tensors else ("", [])
    moved += f" if {is_tensor}({item}) else {item}" * only_tensors
    before, after = {
        "list": (f"[{moved} for {item} in ", "]"),
        "tuple": (f"tuple({moved} for {item} in ", ")"),
        "dict": (f"{{{key}: {moved} for {key}, {item} in ", ".items()}"),
    }[kind]
    if not (is_atom(node) or isinstance(node, cst.Dict | cst.DictComp)):
        before, after = before + "(", ")" + after
    return imports + surround(source, node, before, after)


def send_each_like(source: ParsedSource, node: cst.BaseExpression, kind: str, others: str) -> list[Edit]:
    """Moves each item of a `list` or `dict` to the device of the same item of `others`."""
    line = source.statement(node)
    if kind == "dict":
        key = unused_name(source, line, "k", "key")
        return send_each(source, node, kind, suffix_to(f"{others}[{key}].device"), only_tensors=False)
    new, old = unused_name(source, line, "new", "loaded"), unused_name(source, line, "old", "current")
    moved = f"{new}{suffix_to(f'{old}.device')}"
    return surround(source, node, f"[{moved} for {new}, {old} in zip(", f", {others}, strict=True)]")


def retarget(source: ParsedSource, call: cst.Call, device: str, *, index: str = "") -> list[Edit]:
    """Makes a transfer or a factory name `device`, or its `index` in `.cuda()`. Other arguments stay."""
    keeps_method = callee(call) == "cuda" and index
    device, named = source.quoted(index if keeps_method else device, call), device_argument(source, call)
    edits = []
    # `.cuda(d)` would fail where `d` is the CPU.
    if isinstance(call.func, cst.Attribute) and callee(call) in ("cuda", "cpu") and not keeps_method:
        edits += replace(source, call.func.attr, "to")
    if named is not None:
        return edits + replace(source, named, device)
    if callee(call) not in ("cuda", "cpu"):
        return add_argument(source, call, f"device={device}")
    start = source.span(call.args[0])[0] if call.args else source.span(call)[1] - 1
    return [*edits, Edit(start, start, device + ", " * bool(call.args))]


def as_to(source: ParsedSource, call: cst.Call) -> list[Edit]:
    """`.cuda(d, True)` becomes `.to(d, non_blocking=True)`."""
    assert isinstance(call.func, cst.Attribute)
    flags = [source.outer_span(each)[0] for each in positional(call)[1:2]]
    return replace(source, call.func.attr, "to") + [Edit(at, at, "non_blocking=") for at in flags]


def keep_copy(source: ParsedSource, call: cst.Call, copy: str) -> list[Edit]:
    """Gives a transfer a `copy=`. A `.cuda()` becomes a `.to()` by edits of its own."""
    own = retarget(source, call, '"cpu"') if callee(call) == "cpu" else []
    if call.args:
        return own + add_argument(source, call, f"copy={copy}")
    end = source.span(call)[1] - 1
    return [*own, Edit(end, end, f", copy={copy}", 1)]


def as_to_empty(source: ParsedSource, call: cst.Call) -> list[Edit]:
    """For a module's `.to(device)` or `.cuda()`."""
    named = device_argument(source, call)
    if not isinstance(call.func, cst.Attribute) or len(call.args) != (named is not None):
        return []
    if named is None and callee(call) not in ("cuda", "cpu"):
        return []
    device = source.code(named) if named else source.quoted(f'"{callee(call)}"', call)
    return [Edit(source.span(call.func.attr)[0], source.span(call)[1], f"to_empty(device={device})")]


def remove(source: ParsedSource, call: cst.Call) -> list[Edit]:
    """`x.to(d)` becomes `x`. A statement that is left with nothing to do goes too."""
    moved = receiver(call)
    has_cast = keyword(call, "dtype") is not None or len(positional(call)) > 1
    return [] if moved is None or has_cast else unwrap(source, call, moved)


def keep_cast(source: ParsedSource, call: cst.Call) -> list[Edit]:
    """`x.to(d, dtype)` becomes `x.to(dtype)`."""
    if len(call.args) < 2 or call.args[0].value is not device_argument(source, call):
        return []
    return [Edit(source.span(call.args[0])[0], source.span(call.args[1])[0], "")]


def unwrap(source: ParsedSource, call: cst.Call, moved: cst.BaseExpression) -> list[Edit]:
    """Leaves of `call` only what it moves, which is its receiver or an argument."""
    parent, line = source.parent(call), own_line(source, call)
    is_self_assignment = isinstance(parent, cst.Assign) and [
        source.code(each.target) for each in parent.targets
    ] == [source.code(moved)]
    if line and (is_self_assignment or (isinstance(parent, cst.Expr) and not isinstance(moved, cst.Call))):
        return delete(source, line)
    (start, end), (before, after) = source.span(call), source.outer_span(moved)
    edits = [Edit(start, before, ""), Edit(after, end, "")]
    if not is_atom(moved) and not isinstance(parent, cst.Arg | cst.Assign | cst.Return):
        return [Edit(start, before, "("), Edit(after, end, ")")]
    return [each for each in edits if each.start < each.end]


def move_copy(source: ParsedSource, module: cst.BaseExpression) -> list[Edit]:
    """`model.cpu()` becomes `copy.deepcopy(model).cpu()`."""
    deepcopy, imports = reference(source, "copy.deepcopy", module)
    return imports + surround(source, module, f"{deepcopy}(", ")")


def _names_a_device(source: ParsedSource, call: cst.Call) -> bool:
    if callee(call) in ("cuda", "cpu"):
        return receiver(call) is not None
    named = device_argument(source, call)
    if callee(call) != "to":
        return named is not None and path_text(call.func).startswith("torch.")
    # `.to(other)` may also take a dtype from `other`.
    return named is not None and bool(re.search(r"dev|cuda|cpu|gpu|rank", source.code(named), re.IGNORECASE))

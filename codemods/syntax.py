"""Questions about the shape of an expression or a signature."""

from collections.abc import Iterator

import libcst as cst

from .parsed import ParsedSource

CASTS = frozenset({"float", "long", "bool", "half", "double", "int"})
TRANSFERS = ("to", "cuda", "cpu")
TAKES_A_CHOICE = cst.Arg | cst.Element | cst.Assign | cst.AnnAssign | cst.Return | cst.Param | cst.DictElement
"""Directly inside these, `a if b else c` needs no parentheses."""
_ATOMS = cst.Name | cst.Attribute | cst.Subscript | cst.Call | cst.List | cst.ListComp


def callee(node: cst.CSTNode | None) -> str:
    """The last name of what a call calls, or an empty string."""
    if not isinstance(node, cst.Call):
        return ""
    if isinstance(node.func, cst.Attribute):
        return node.func.attr.value
    return node.func.value if isinstance(node.func, cst.Name) else ""


def receiver(node: cst.CSTNode | None) -> cst.BaseExpression | None:
    """`x` in `x.method(...)`."""
    return node.func.value if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) else None


def keyword(call: cst.Call, name: str) -> cst.Arg | None:
    return next((arg for arg in call.args if arg.keyword and arg.keyword.value == name), None)


def positional(call: cst.Call) -> list[cst.BaseExpression]:
    """The arguments whose position is known, which ends at the first `*`."""
    found = []
    for arg in call.args:
        if arg.star or arg.keyword:
            break
        found.append(arg.value)
    return found


def path_text(node: cst.CSTNode) -> str:
    """`a.b['c'][0]` spelled as a trace spells it, or an empty string for anything that is not such a path."""
    if isinstance(node, cst.Name):
        return node.value
    if not isinstance(node, cst.Attribute | cst.Subscript) or not (base := path_text(node.value)):
        return ""
    if isinstance(node, cst.Attribute):
        return f"{base}.{node.attr.value}"
    index = node.slice[0].slice
    if (
        len(node.slice) == 1
        and isinstance(index, cst.Index)
        and isinstance(index.value, cst.SimpleString | cst.Integer)
    ):
        return f"{base}[{index.value.evaluated_value!r}]"
    return ""


def uses_of(source: ParsedSource, path: str, within: cst.CSTNode) -> Iterator[cst.BaseExpression]:
    return (node for text, node in paths_in(source, within, mentioning=path) if text == path)


def paths_in(
    source: ParsedSource, node: cst.CSTNode, mentioning: str = ""
) -> Iterator[tuple[str, cst.BaseExpression]]:
    """Every path that `node` reads, each before its own prefixes."""
    for part in source.search(node, cst.Name, cst.Attribute, cst.Subscript, mentioning=mentioning):
        parent = source.parent(part)
        is_label = (isinstance(parent, cst.Attribute) and parent.attr is part) or (
            isinstance(parent, cst.Arg) and parent.keyword is part
        )
        if isinstance(part, cst.BaseExpression) and not is_label and (text := path_text(part)):
            yield text, part


def read_by(source: ParsedSource, node: cst.CSTNode) -> set[str]:
    """Every path in `node`, with its prefixes."""
    return {text for text, _ in paths_in(source, node)}


def variables_in(source: ParsedSource, node: cst.CSTNode) -> set[str]:
    return set(filter(str.isidentifier, read_by(source, node)))


def argument_for(call: cst.Call, function: cst.FunctionDef, name: str) -> cst.BaseExpression | None:
    """What the call gives for the function's parameter `name`."""
    declared = (each.name.value for each in (*function.params.posonly_params, *function.params.params))
    in_order = [each for each in declared if each not in ("self", "cls")]
    named = keyword(call, name)
    return named.value if named else dict(zip(in_order, positional(call), strict=False)).get(name)


def is_repeatable(source: ParsedSource, node: cst.CSTNode) -> bool:
    """Whether evaluating `node` a second time does nothing."""
    effects = (cst.Call, cst.NamedExpr, cst.Await, cst.Yield)
    return not any(isinstance(part, effects) for part in source.walk(node, cst.CSTNode))


def is_atom(node: cst.BaseExpression) -> bool:
    """Whether `.method()` can follow `node` as it is written."""
    return isinstance(node, _ATOMS) or bool(node.lpar)


def is_dtype(source: ParsedSource, node: cst.BaseExpression) -> bool:
    last = source.code(node).rpartition(".")[2]
    families = ("float", "int", "uint", "bfloat", "complex", "bool", "long", "half", "double", "short")
    return "dtype" in last.lower() or (isinstance(node, cst.Attribute) and last.startswith(families))


def device_argument(source: ParsedSource, call: cst.Call) -> cst.BaseExpression | None:
    """What names the device in a transfer or a factory."""
    if named := keyword(call, "device"):
        return named.value
    first = positional(call)[:1] if callee(call) in ("to", "cuda", "set_device") else []
    return first[0] if first and not is_dtype(source, first[0]) else None


def end_of_chain(
    source: ParsedSource, node: cst.BaseExpression, methods: frozenset[str]
) -> cst.BaseExpression:
    """Follows `node.a().b()` for as long as the methods are among `methods`."""
    while isinstance(attribute := source.parent(node), cst.Attribute) and attribute.attr.value in methods:
        call = source.parent(attribute)
        if not isinstance(call, cst.Call):
            break
        node = call
    return node


def elements(node: cst.CSTNode) -> list[cst.BaseExpression] | None:
    """The items of a list or tuple that is written out in full."""
    if isinstance(node, cst.List | cst.Tuple) and all(
        isinstance(item, cst.Element) for item in node.elements
    ):
        return [item.value for item in node.elements]
    return None


def parameters(function: cst.FunctionDef | cst.Lambda) -> list[cst.Param]:
    declared = function.params
    starred = [declared.star_arg, declared.star_kwarg]
    named = [*declared.posonly_params, *declared.params, *declared.kwonly_params]
    return named + [parameter for parameter in starred if isinstance(parameter, cst.Param)]


def forwards_keywords(source: ParsedSource, call: cst.Call) -> bool:
    """Whether the call hands on the `**kwargs` of the function that it is in."""
    function = source.enclosing(call, cst.FunctionDef)
    taken = function.params.star_kwarg if function else None
    handed = (each.value for each in call.args if each.star == "**")
    return taken is not None and any(taken.name.deep_equals(each) for each in handed)


def unused_name(source: ParsedSource, at: cst.CSTNode, *choices: str) -> str:
    def is_taken(name: str) -> bool:
        return any(each.value == name for each in source.search(at, cst.Name, mentioning=name))

    name = next((choice for choice in choices if not is_taken(choice)), choices[0])
    while is_taken(name):
        name += "_"
    return name

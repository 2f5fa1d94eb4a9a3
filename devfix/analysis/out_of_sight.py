"""Finds the functions that may have run unseen: in a compiler of torch's, or inside an operator."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef

_TAKE_A_MODULE = frozenset({
    *("script", "to_torchscript", "symbolic_trace", "make_fx", "export", "export_for_training", "to_onnx"),
    *("prepare_fx", "prepare_qat_fx", "create_feature_extractor", "get_graph_node_names"),
})  # fmt: skip
_TAKE_A_FUNCTION = _TAKE_A_MODULE | {
    *("script_method", "jit", "custom_op", "triton_op", "impl", "register_fake", "register_kernel"),
    *("cond", "while_loop", "flex_attention"),
}


def out_of_sight(nodes: Iterable[ast.AST], was_seen: Callable[[Function], bool]) -> set[Function]:
    """`nodes` are all those of the code that may have run. Functions are matched by name alone."""
    unseen: defaultdict[str, list[Function]] = defaultdict(list)
    pending = ["__torch_dispatch__"]
    for node in nodes:
        if isinstance(node, Function):
            if not was_seen(node):
                unseen[node.name].append(node)
            pending += [node.name for each in node.decorator_list if _name(each) in _TAKE_A_FUNCTION]
        elif isinstance(node, ast.Call) and _name(node) in _TAKE_A_FUNCTION:
            pending += map(_name, [*node.args, *(each.value for each in node.keywords)])
            pending += ["forward"] * (_name(node) in _TAKE_A_MODULE)
    found: set[Function] = set()
    while pending:
        for function in unseen.pop(pending.pop(), ()):
            found.add(function)
            pending += _called_in(function)
    return found


def _called_in(function: Function) -> Iterator[str]:
    return (_name(each) for each in ast.walk(function) if isinstance(each, ast.Call))


def _name(node: ast.AST) -> str:
    match node:
        case ast.Call(func):
            return _name(func)
        case ast.Attribute(attr=name) | ast.Name(name):
            return name
    return ""

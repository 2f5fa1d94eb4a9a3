"""TorchScript's graphs, the modules that own them, and the native functions that make and store both."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.jit._fuser import optimized_execution as optimized_execution
from torch.utils._pytree import tree_leaves

from devfix.runtime.core.patches import Function, around

_native: Any = torch._C

ScriptFunction = _native.ScriptFunction
ScriptMethod = _native.ScriptMethod
ScriptModule = _native.ScriptModule
ArchiveReader = _native.PyTorchFileReader
ArchiveWriter = _native.PyTorchFileWriter
remove_unused = _native._jit_pass_dce
set_traced_value = _native._set_value_trace

_ENTRIES: dict[str, list[tuple[Any, str]]] = {
    "trace": [
        (_native, "_create_function_from_trace"),
        (_native, "_create_function_from_trace_with_dict"),
        (ScriptModule, "_create_method_from_trace"),
        (ScriptModule, "_create_method_from_trace_with_dict"),
    ],
    "load_file": [(_native, "import_ir_module")],
    "load_bytes": [(_native, "import_ir_module_from_buffer")],
    "copy": [(ScriptModule, "__deepcopy__")],
    "freeze": [(_native, "_freeze_module")],
    "fold": [(_native, "_jit_pass_optimize_frozen_graph")],
    "optimize_for_inference": [(_native, "_jit_pass_optimize_for_inference")],
}


def wrap(**wrappers: Function) -> None:
    """Puts each `wrapper(original, ...)` around the native functions that do the job of its name."""
    for job, wrapper in wrappers.items():
        for owner, name in _ENTRIES[job]:
            around(name, owner)(wrapper)


def python_source_of(function: Any) -> Any:
    """The function that a `ScriptFunction` was compiled or traced from, if torch has kept it."""
    return getattr(function, "_torchdynamo_inline", None)


def graph_being_traced() -> Any:
    state = _native._get_tracing_state()
    return state and state.graph()


def nodes_in(block: Any) -> Iterator[Any]:
    """Those of a graph or a block, with its branches and loops. They may be edited meanwhile."""
    for node in list(block.nodes()):
        inner = list(node.blocks())
        yield node
        for each in inner:
            yield from nodes_in(each)


def flat_graph(callee: Any) -> Any:
    """A copy of a function's or method's graph, with the bodies of all that it calls or forks."""
    graph = callee.inlined_graph
    while graph.findNode("prim::fork"):
        _native._jit_pass_inline_fork_wait(graph)
        _native._jit_pass_inline(graph)
    return graph


def function_of(graph: Any) -> Any:
    return _native._create_function_from_graph("forward", graph)


def attributes_of(module: Any) -> list[Any]:
    """The values at and below a native module, out of their lists and dicts, in the order of saving."""
    named = _native._jit_debug_module_iterators(module)["named_attributes_r"]
    leaves: list[Any] = tree_leaves([value for _, value in named])
    return leaves


def graphs_of(owner: Any) -> list[Any]:
    """The very graphs of a function, or of every method at and below a native module."""
    if isinstance(owner, ScriptFunction):
        return [owner.graph]
    graphs = [owner._get_method(name).graph for name in owner._method_names()]
    graphs += [graph for _, child in _native.ModuleDict(owner).items() for graph in graphs_of(child)]
    # Modules of one type share their graphs.
    return list({id(graph): graph for graph in graphs}.values())


def held_tensor(node: Any) -> torch.Tensor | None:
    """The tensor that a constant stands for."""
    is_tensor = node.kind() == "prim::Constant" and node.hasAttribute("value") and node.kindOf("value") == "t"
    return node.t("value") if is_tensor else None


def held_tensors(graph: Any) -> list[torch.Tensor]:
    """All that a graph has as constants, also in lists and tuples."""
    found: list[Any] = []
    for node in graph.findAllNodes("prim::Constant"):
        if node.hasAttribute("value") and "Tensor" in node.output().type().annotation_str:
            is_plain = node.kindOf("value") == "t"
            found += [node.t("value")] if is_plain else tree_leaves(node.output().toIValue())
    return [each for each in found if isinstance(each, torch.Tensor)]


def held_device(node: Any) -> str | None:
    """The device that a constant stands for."""
    is_device = node.kind() == "prim::Constant" and node.output().type().kind() == "DeviceObjType"
    return node.s("value") if is_device and node.hasAttribute("value") else None


def device_position(node: Any) -> int | None:
    """Which of an operator's inputs says where its result goes."""
    if not node.kind().startswith("aten::") or node.outputsSize() != 1 or "Device" not in node.schema():
        return None
    if node.output().type().kind() != "TensorType":
        return None
    parameters = _native.parse_schema(node.schema()).arguments
    return next((position for position, each in enumerate(parameters) if "Device" in str(each.type)), None)


def call_before(graph: Any, node: Any, operator: str, *inputs: Any) -> Any:
    """Adds a call of the operator, and gives the value of its result."""
    with graph.insert_point_guard(node):
        return graph.insert(operator, list(inputs))


def call_after(graph: Any, node: Any, operator: str, *others: Any) -> None:
    """Passes the node's result through the operator."""
    result = node.output()
    call = graph.create(operator, [result, *others]).insertAfter(node)
    result.replaceAllUsesAfterNodeWith(call, call.output())


def constant_before(graph: Any, node: Any, value: Any) -> Any:
    with graph.insert_point_guard(node):
        return graph.insertConstant(value)


def change_operator(graph: Any, node: Any, operator: str) -> None:
    """The other operator takes the same inputs, and gives the same type."""
    call = graph.create(operator, list(node.inputs())).insertBefore(node)
    call.output().setType(node.output().type())
    node.output().replaceAllUsesWith(call.output())
    node.destroy()

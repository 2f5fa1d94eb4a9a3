"""Calls of scripted and traced code. Where devices may matter, a copy of its graph runs, and is checked."""

import functools
from typing import Any

import torch

from devfix.common.device_names import is_gpu
from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Kwargs, inherit
from devfix.runtime.core.hardware import Hardware
from devfix.runtime.core.patches import Function, around
from devfix.runtime.core.private import scripts
from devfix.runtime.core.tags import device_of, origin_of, origin_or_untracked, set_origin
from devfix.runtime.virtual.torchscript import checks, operators, tracing


class _Code:
    """What a function's or a method's graph does about devices."""

    def __init__(self, callee: Any) -> None:
        self.graph = scripts.flat_graph(callee)
        nodes = list(scripts.nodes_in(self.graph))
        kinds = {node.kind() for node in nodes}
        self.constants = scripts.held_tensors(self.graph)
        self.is_opaque = not kinds.isdisjoint(("prim::CallMethod", "aten::ctc_loss"))
        """It may move tensors unseen: behind an interface, in an object of C++, or inside an operator."""
        self.chooses_devices = any(map(operators.chooses_device, nodes))
        self.may_reach_gpu = not kinds.isdisjoint(("aten::cuda", "aten::device", "prim::PythonOp")) or any(
            is_gpu(scripts.held_device(node) or "cpu") for node in nodes
        )
        self.has_host_kernels = any("quantized" in kind for kind in kinds)

    @functools.cached_property
    def virtual(self) -> tuple[Any, list[torch.Tensor]]:
        """The function to run, and its last arguments."""
        graph, constants = self.graph.copy(), []
        operators.follow_devices(graph)
        operators.compute_on_host(graph)
        # As constants, equal tensors on two virtual devices would be merged.
        for node in graph.findAllNodes("prim::Constant"):
            if (tensor := scripts.held_tensor(node)) is not None:
                node.output().replaceAllUsesWith(graph.addInput())
                node.destroy()
                constants.append(tensor)
        return scripts.function_of(graph), constants


def install(devices: Hardware) -> None:
    @around("__call__", scripts.ScriptFunction)
    def call_function(original: Function, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        # torch keeps the Python source of a scripted function, and that can be followed line by line.
        source = scripts.python_source_of(function)
        # But a trace would freeze its devices, and a default device would apply to it.
        is_alike = not (
            tracing.is_traced(function) or scripts.graph_being_traced() or private.default_device()
        )
        if source is not None and is_alike:
            return source(*args, **kwargs)
        return call(original, function, (), args, kwargs)

    @around("__call__", scripts.ScriptMethod)
    def call_method(original: Function, method: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            owner = method.owner
        except RuntimeError:  # It belongs to an object that is no module, such as packed weights.
            return original(method, *args, **kwargs)
        return call(original, method, (owner,), args, kwargs)

    def call(original: Function, callee: Any, owner: Args, args: Args, kwargs: Kwargs) -> Any:
        if "_devfix_code" not in vars(callee):
            vars(callee)["_devfix_code"] = _Code(callee)
        code: _Code = vars(callee)["_devfix_code"]
        values = [*private.tree_leaves((args, kwargs)), *code.constants]
        values += scripts.attributes_of(*owner) if owner else []
        tensors = [each for each in values if isinstance(each, torch.Tensor)]
        is_checked = _needs_checking(code, values, tensors) or devices.default_type_device()
        inputs = _bound(callee.schema, (*owner, *args), kwargs) if is_checked else None
        if inputs is None:
            return _label(original(callee, *args, **kwargs), tensors)
        for tensor in tensors:
            inherit(tensor, origin_or_untracked(tensor))
        operators.define(devices)
        function, constants = code.virtual
        with (
            scripts.optimized_execution(False),
            checks.Labelling() if code.is_opaque else checks.Checking(),
        ):
            result = native_call(function, *inputs, *constants)
        if scripts.graph_being_traced():
            tracing.record_instead(code.graph, result)
        return _label(result, tensors)

    native_call = scripts.ScriptFunction.__call__.__wrapped__


def _needs_checking(code: _Code, values: list[Any], tensors: list[torch.Tensor]) -> bool:
    devices = set(map(device_of, tensors))
    if any(map(is_gpu, devices)):
        return len(devices) > 1 or code.chooses_devices or code.has_host_kernels or code.may_reach_gpu
    named = (str(each) for each in values if isinstance(each, torch.device | str))
    return code.may_reach_gpu or (code.chooses_devices and any(map(is_gpu, named)))


def _bound(schema: Any, args: Args, kwargs: Kwargs) -> list[Any] | None:
    """A value for each parameter, or None for a call that torch will refuse in its own words."""
    rest = schema.arguments[len(args) :]
    given = {each.name: each.default_value for each in rest if each.has_default_value()} | kwargs
    if len(args) > len(schema.arguments) or given.keys() != {each.name for each in rest}:
        return None
    return [*args, *(given[each.name] for each in rest)]


def _label(result: Any, operands: list[torch.Tensor]) -> Any:
    """A result gets the origin of the first operand on its GPU, which is the first GPU if it has none."""
    origins = [origin for origin in map(origin_or_untracked, operands) if is_gpu(origin.device)]
    for output in private.tree_leaves(result) if origins else ():
        if isinstance(output, torch.Tensor):
            found = origin_of(output)
            if found is None:
                set_origin(output, origins[0])
            elif not found.id:
                set_origin(output, next((each for each in origins if each.device == found.device), found))
    return result

"""`torch.jit.trace` freezes each device that a call names. It sees the CPU, so the GPU is written in here."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from devfix.common.device_names import GPU, is_gpu
from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Kwargs, op_name, tensors_in
from devfix.runtime.core.faults import drop_own_frame
from devfix.runtime.core.patches import Function
from devfix.runtime.core.private import scripts
from devfix.runtime.core.private.natives import NativeDevice
from devfix.runtime.core.tags import device_of


def install() -> None:
    def trace(original: Function, *args: Any, **kwargs: Any) -> Any:
        with _NamingGpus():
            traced = original(*args, **kwargs)
        if isinstance(traced, scripts.ScriptFunction):
            traced._devfix_is_traced = True
        return traced

    scripts.wrap(trace=trace)


def is_traced(function: Any) -> bool:
    return hasattr(function, "_devfix_is_traced")


class _NamingGpus(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None) -> Any:
        graph = scripts.graph_being_traced()
        latest = graph and graph.insertPoint().prev()
        try:
            result = func(*args, **(kwargs or {}))
        except BaseException as error:
            drop_own_frame(error)
            raise
        if graph and (first := next(tensors_in(result), None)):
            with private.untraced():
                _write_device(graph, latest, op_name(func), args, kwargs or {}, first[1])
        return result


def _write_device(graph: Any, latest: Any, op: str, args: Args, kwargs: Kwargs, result: torch.Tensor) -> None:
    """Mends the nodes that one call has added after `latest`."""
    device = GPU if _means_current_gpu(op, args, kwargs) else device_of(result)
    added, node = [], graph.insertPoint().prev()
    while node is not latest and node.kind() != "prim::Return":
        added.append(node)
        node = node.prev()
    for node in added:
        if (position := scripts.device_position(node)) is None:
            continue
        if op == "type_as":
            # It follows its operand on every call. This node is only the copy to a virtual device.
            scripts.set_traced_value(result, node.inputsAt(0))
        elif is_gpu(device) and scripts.held_device(node.inputsAt(position).node()) == "cpu":
            node.replaceInput(position, scripts.constant_before(graph, node, NativeDevice(device)))


def _means_current_gpu(op: str, args: Args, kwargs: Kwargs) -> bool:
    spec = kwargs.get("device", args[1] if op in ("to", "cuda") and len(args) > 1 else None)
    return op == "cuda" if spec is None else isinstance(spec, str | torch.device) and str(spec) == GPU


def record_placing(tensor: torch.Tensor) -> None:
    """For a tensor that was put on a GPU by a call that no function mode sees."""
    if graph := scripts.graph_being_traced():
        latest = graph.insertPoint().prev()
        _write_device(graph, latest, "", (), {}, private.convert(tensor, "cpu"))


def record_instead(body: Any, result: Any) -> None:
    """The trace has just noted a call of a graph's virtual copy. It gets the graph itself in its place."""
    graph = scripts.graph_being_traced()
    call = graph.insertPoint().prev()
    while call.kind() != "prim::CallFunction":
        call = call.prev()
    callee, *inputs = call.inputs()
    with graph.insert_point_guard(call):
        (output,) = graph.insertGraph(body, inputs[: len(list(body.inputs()))])
    call.output().replaceAllUsesWith(output)
    if isinstance(result, torch.Tensor):
        scripts.set_traced_value(result, output)
    call.destroy()
    callee.node().destroy()

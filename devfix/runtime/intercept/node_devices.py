"""Where the gradients of a `grad_fn` are. A node is where the tensor that it made is."""

from typing import Any

import torch

from devfix.runtime.core import private
from devfix.runtime.core.conflict import Origin
from devfix.runtime.core.tags import origin_or_untracked, untracked

_HOME, _SOURCE = "devfix: output", "devfix: input"
"""Keys of a node's metadata, which outlives the Python objects that stand for the node."""


def note(tensor: torch.Tensor, source: torch.Tensor | None = None) -> None:
    """Notes where the tensor's node is, and for a copy, where it leads."""
    with private.untraced():
        node: Any = tensor.grad_fn
        if node is not None:
            node.metadata[_HOME] = origin_or_untracked(tensor)
            if source is not None:
                node.metadata[_SOURCE] = origin_or_untracked(source)


def note_way_back(gradient: torch.Tensor) -> None:
    """For what the running node of a copy gives under `create_graph`: a copy in the other direction."""
    with private.untraced():
        node: Any = gradient.grad_fn
        if node is not None and _SOURCE in (forward := private.running_node().metadata):
            node.metadata.update({_HOME: forward[_SOURCE], _SOURCE: forward[_HOME]})


def note_next(node: Any, edges: tuple[tuple[Any, int], ...]) -> None:
    """A node that was reached through another is where that one sends its gradient."""
    for (following, _), origin in zip(edges, _sent_to(node, edges), strict=True):
        if following is not None and origin is not None:
            following.metadata.setdefault(_HOME, origin)


def of_output(node: Any, index: int = 0) -> Origin | None:
    """The origin of a tensor that the node made, if it is known."""
    if signature := getattr(node, "_devfix_signature", None):
        return signature.outputs[index] if index < len(signature.outputs) else None
    if is_accumulator(node):
        return origin_or_untracked(node.variable)
    origin: Origin | None = node.metadata.get(_HOME)
    return origin


def is_accumulator(node: Any) -> bool:
    return type(node).__name__ == "AccumulateGrad"


def _sent_to(node: Any, edges: tuple[tuple[Any, int], ...]) -> list[Origin | None]:
    """Operands on another device than the result were noted when the call was checked."""
    if signature := getattr(node, "_devfix_signature", None):
        origins = (untracked(device) for device in signature.inputs if device is not None)
        return [None if following is None else next(origins, None) for following, _ in edges]
    return [node.metadata.get(_SOURCE) or of_output(node)] * len(edges)

"""Hooks on saved tensors. Native code calls them, and knows nothing of virtual GPUs."""

import functools
import sys
from types import FrameType
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction

from devfix.common.device_names import is_gpu
from devfix.runtime.core import patches, private
from devfix.runtime.core.arguments import inherit, op_name, tensors_in
from devfix.runtime.core.conflict import Origin
from devfix.runtime.core.faults import hide_our_frames
from devfix.runtime.core.mode import Interceptor
from devfix.runtime.core.private import nodes
from devfix.runtime.core.tags import device_of, origin_of
from devfix.runtime.cuda_rules import wording
from devfix.runtime.intercept.gradient_labels import checked, is_misplaced
from devfix.runtime.session import Session

_INTERCEPTING = Interceptor.__torch_function__.__code__
_NEEDING_INDICES_AT_HOME = (
    *("AdaptiveMaxPool", "Embedding", "Gather", "IndexSelect", "MaskedFill", "Max", "Min", "Mul"),
    *("NllLoss", "Scatter", "Sort", "Topk", "Where"),
)
"""How the names begin of the nodes that are known to refuse saved integers or masks on another device."""


def install(session: Session) -> None:
    hooks: Any = torch.autograd.graph.saved_tensors_hooks
    initialize = hooks.__init__

    @functools.wraps(initialize)
    def __init__(self: Any, pack_hook: Any, unpack_hook: Any) -> None:
        initialize(self, *_watched(session, pack_hook, unpack_hook))

    patches.replace(hooks, __init__=__init__)

    @patches.around("register_hooks", nodes.SavedTensor)
    def register_hooks(original: patches.Function, saved: Any, pack_hook: Any, unpack_hook: Any) -> None:
        original(saved, *_watched(session, pack_hook, unpack_hook))


def _watched(session: Session, pack_hook: Any, unpack_hook: Any) -> tuple[Any, Any]:
    def pack(tensor: torch.Tensor) -> tuple[Origin | None, Any]:
        if origin_of(tensor) is None:
            _label_early(tensor)
        origin = origin_of(tensor)
        # This runs inside an operator, where the mode is off.
        with session.intercepting():
            return origin, pack_hook(tensor)

    def unpack(packed: tuple[Origin | None, Any]) -> Any:
        origin, held = packed
        try:
            if origin is None or not private.in_backward():
                return unpack_hook(held)
            tensor = session.devices.as_engine_thread(origin.device, unpack_hook, held)
            return _brought_back(session, tensor, origin.device)
        except Exception as error:
            hide_our_frames(error)
            raise

    return pack, unpack


def _label_early(tensor: torch.Tensor) -> None:
    """An operator saves its result before the result gets its tag.

    The call is found on the stack, since noting each one would slow down every program.
    """
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code is not _INTERCEPTING:
        frame = frame.f_back
    if frame is None:
        return
    call = frame.f_locals
    kwargs = call["kwargs"] or {}
    if op_name(call["func"]) in ("backward", "grad") or "device" in kwargs:
        return
    origins = [origin_of(each) for _, each in tensors_in((call["args"], tuple(kwargs.values())))]
    known = [origin for origin in origins if origin]
    on_gpus = [origin for origin in known if is_gpu(origin.device)]
    deciding = on_gpus or known
    with private.untraced():
        # Beside CPU operands, integers may be lengths or indices that stay on the CPU.
        is_certain = len(deciding) == len(origins) or (on_gpus and tensor.is_floating_point())
    if is_certain and len({origin.device for origin in deciding}) == 1:
        inherit(tensor, max(deciding, key=lambda origin: origin.strength))


def _brought_back(session: Session, tensor: Any, home: str) -> Any:
    """One of torch's own nodes computes with what it saved. Scalars and some indices may be elsewhere."""
    if not is_misplaced(tensor, home):
        return tensor
    node = private.running_node()
    if node is None or isinstance(node, BackwardCFunction):
        return tensor
    with private.untraced():
        needs_indices = is_gpu(home) and node.name().startswith(_NEEDING_INDICES_AT_HOME)
        if not (tensor.is_floating_point() or needs_indices):
            return tensor
    return checked(session, "hook", tensor, home, (0,), wording.two_devices(home, device_of(tensor)))

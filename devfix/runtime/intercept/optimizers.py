"""Lets torch's optimizers do their bookkeeping untraced, since it is most of the calls in a step.

Whatever makes or computes a tensor is still traced.
"""

from typing import TYPE_CHECKING, Any

import torch

from devfix.runtime import private
from devfix.runtime.intercept.operands import inherit
from devfix.runtime.tags import origin_or_unseen
from devfix.runtime.unseen.patching import Function, around

if TYPE_CHECKING:
    from devfix.runtime.session import Session


def install(session: "Session") -> None:
    around("zero_grad", torch.optim.Optimizer)(_zero_grad)
    # Once a parameter has state, these only list what there is. AdamW has its own before torch 2.7.
    for optimizer in (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD):
        if "_init_group" in vars(optimizer):
            around("_init_group", optimizer)(_list_tensors)


def _zero_grad(original: Function, optimizer: Any, set_to_none: bool = True) -> Any:
    if not set_to_none:
        return original(optimizer, set_to_none)
    with private.untraced():
        return original(optimizer, set_to_none)


def _list_tensors(original: Function, optimizer: Any, group: Any, *args: Any, **kwargs: Any) -> Any:
    with private.untraced():
        if all(_is_ready(parameter, optimizer.state) for parameter in group["params"]):
            return original(optimizer, group, *args, **kwargs)
    return original(optimizer, group, *args, **kwargs)


def _is_ready(parameter: torch.Tensor, state: Any) -> bool:
    """Labels the gradient, as a traced read of it would."""
    if type(parameter) is not torch.nn.Parameter:
        return False
    gradient = parameter.grad
    if gradient is None:
        return True
    if gradient.device == parameter.device:
        inherit(gradient, origin_or_unseen(parameter))
    return bool(state.get(parameter))

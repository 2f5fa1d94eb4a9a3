"""Lets torch's optimizers do their bookkeeping untraced, since it is most of the calls in a step.

Whatever makes or computes a tensor is still traced.
"""

from typing import Any

import torch

from devfix.runtime.core import private
from devfix.runtime.core.arguments import inherit
from devfix.runtime.core.patches import Function, around
from devfix.runtime.core.tags import origin_or_untracked


def install() -> None:
    around("zero_grad", torch.optim.Optimizer)(_zero_grad)
    # Once a parameter has state, these only list what there is. AdamW has its own before torch 2.7.
    for optimizer in (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD):
        private.around_listing_of_state(optimizer, _list_tensors)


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
        inherit(gradient, origin_or_untracked(parameter))
    return bool(state.get(parameter))

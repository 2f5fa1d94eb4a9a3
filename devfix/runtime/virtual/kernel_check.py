"""Checks a call with tensors on several virtual devices, kernel by kernel, as CUDA does.

By then PyTorch has turned tensors that stand for sizes and numbers into plain values, and split composite
functions into their parts. It is slow, so calls on one device never come here.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Kwargs, inherit, tensors_in
from devfix.runtime.core.tags import origin_of, untracked
from devfix.runtime.cuda_rules import kernels


class _Plan(NamedTuple):
    kernel: kernels.Kernel
    parameters: list[tuple[str, bool]]
    rule: kernels.Rule
    body: Callable[..., Any] | None


class KernelCheck(private.KernelMode):
    """A tensor with no tag was made inside the call, on the device of whatever it is used with."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None) -> Any:
        kwargs = kwargs or {}
        plan = _plan(func)
        operands, is_dense = _operands(plan, args, kwargs)
        if not operands:
            return func(*args, **kwargs)
        home = operands[0].device
        if any(operand.device != home for operand in operands):
            if plan.body is not None and is_dense and not types:
                with self:
                    return plan.body(*args, **kwargs)
            home = plan.rule(plan.kernel, operands)
        result = func(*args, **kwargs)
        inherit(result, untracked(home))
        return result


@functools.cache
def _plan(operator: private.Operator) -> _Plan:
    namespace, name, overload = private.operator_names(operator)
    is_pointwise = _is_pointwise(name) or name.startswith("special_")
    kernel = kernels.Kernel(namespace, name, overload, is_pointwise, private.is_structured(operator))
    listed = kernels.listed_rule(kernel)
    return _Plan(
        kernel,
        private.operator_parameters(operator),
        listed or kernels.default_rule(kernel),
        None if listed else private.composite_body(operator),
    )


def _is_pointwise(name: str) -> bool:
    """PyTorch tags only some of an operator's variants."""
    packet = getattr(torch.ops.aten, name if name.endswith("__") else name.removesuffix("_"), None)
    overloads = [] if packet is None else [getattr(packet, overload) for overload in packet.overloads()]
    return any(torch.Tag.pointwise in overload.tags for overload in overloads)


def _operands(plan: _Plan, args: Args, kwargs: Kwargs) -> tuple[list[kernels.KernelOperand], bool]:
    operands, is_dense = [], True
    with private.untraced():
        for position, (name, is_written) in enumerate(plan.parameters):
            for _, tensor in tensors_in(args[position] if position < len(args) else kwargs.get(name)):
                is_dense &= tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized)
                if (origin := origin_of(tensor)) is not None:
                    operands.append(
                        kernels.KernelOperand(
                            name, origin.device, tensor.dim() == 0, tensor.numel() == 1, is_written
                        )
                    )
    return operands, is_dense


def refusal(error: Exception) -> Exception:
    """Marks an error as one that CUDA would raise for the devices of a call's arguments."""
    vars(error)["_devfix_refusal"] = True
    return error


def is_refusal(error: Exception) -> bool:
    return "_devfix_refusal" in vars(error)

"""The device checks of CUDA's kernels: a default, and a table of exceptions.

Functions made of several kernels need no entry, since their parts are checked as they run.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from devfix.runtime.cuda_rules import wording


class KernelOperand(NamedTuple):
    name: str
    """The parameter, as the kernel's schema spells it."""
    device: str
    is_scalar: bool
    """It has no dimensions."""
    is_single: bool
    """It has one element."""
    is_written: bool


@dataclass(frozen=True)
class Kernel:
    namespace: str
    name: str
    overload: str
    is_pointwise: bool
    is_structured: bool

    @property
    def wrapper(self) -> str:
        """The generated function that CUDA's errors name."""
        if self.is_structured:
            return f"wrapper_CUDA_{self.name}" + (f"_{self.overload}" if self.overload else "")
        return f"wrapper_CUDA_{self.overload}_{self.name}"


class Refusal(RuntimeError):
    """CUDA would not run this."""


Rule = Callable[[Kernel, Sequence[KernelOperand]], str]
"""Gives the device that the kernel runs on, or raises `Refusal`."""


def one_device(kernel: Kernel, operands: Sequence[KernelOperand]) -> str:
    """The default: the check that PyTorch generates in front of a kernel."""
    home = operands[0].device
    for operand in operands:
        if operand.device != home:
            raise Refusal(wording.wrong_argument(operand.name, operand.device, home, kernel.wrapper))
    return home


def iterator(*scalars: str) -> Rule:
    """An elementwise kernel. It takes CPU scalars for the named parameters, or with `*` for any input."""

    def rule(kernel: Kernel, operands: Sequence[KernelOperand]) -> str:
        home = _first_gpu(operands)
        for operand in sorted(operands, key=lambda each: not each.is_written):
            is_accepted = operand.device == "cpu" and operand.is_scalar and not operand.is_written
            if operand.device != home and not (is_accepted and ("*" in scalars or operand.name in scalars)):
                raise Refusal(wording.two_devices(home, operand.device))
        return home

    return rule


def fetching(*names: str, then: Rule = one_device) -> Rule:
    """A kernel that fetches the named scalars from whichever device they are on."""

    def rule(kernel: Kernel, operands: Sequence[KernelOperand]) -> str:
        rest = [operand for operand in operands if not (operand.is_scalar and operand.name in names)]
        return then(kernel, rest or operands[:1])

    return rule


def any_mix(kernel: Kernel, operands: Sequence[KernelOperand]) -> str:
    return operands[0].device


def unknown(kernel: Kernel, operands: Sequence[KernelOperand]) -> str:
    """A library's operator may well want some arguments on the host, so nothing is refused."""
    return _first_gpu(operands)


def _index(kernel: Kernel, operands: Sequence[KernelOperand]) -> str:
    home = operands[0].device
    if any(operand.device not in ("cpu", home) for operand in operands):
        raise Refusal(wording.wrong_indices(home))
    return home


def _index_put(kernel: Kernel, operands: Sequence[KernelOperand]) -> str:
    """Indices are brought to the destination, and so is a single value."""
    rest = [
        each for each in operands if each.name == "self" or (each.name == "values" and not each.is_single)
    ]
    return iterator()(kernel, rest)


def _masked_fill(kernel: Kernel, operands: Sequence[KernelOperand]) -> str:
    home = operands[0].device
    for operand in operands:
        if operand.name == "mask" and operand.device != home:
            raise Refusal(
                "expected self and mask to be on the same device, "
                f"but got mask on {operand.device} and self on {home}"
            )
    if home == "cpu" and _first_gpu(operands) != "cpu":
        raise Refusal("masked_fill_: Expected inputs to be on same device")
    return home


def _where(kernel: Kernel, operands: Sequence[KernelOperand]) -> str:
    home = _first_gpu(operands)
    return iterator()(kernel, [each for each in operands if each.device == home or not each.is_scalar])


def _set(kernel: Kernel, operands: Sequence[KernelOperand]) -> str:
    raise Refusal(
        f'Attempted to set the storage of a tensor on device "{operands[0].device}" to a storage on '
        f'different device "{operands[-1].device}".  This is no longer allowed; the devices must match.'
    )


def _first_gpu(operands: Sequence[KernelOperand]) -> str:
    return next((operand.device for operand in operands if operand.device != "cpu"), "cpu")


_TABLE: list[tuple[Rule, str]] = [
    (any_mix, "copy _foreach_copy fill bernoulli resize_as is_same_size is_set_to"),
    (one_device, "clamp clamp_min clamp_max clip gcd lcm igamma igammac nextafter logaddexp logaddexp2"),
    (one_device, "complex polar equal"),
    (iterator(), "mse_loss smooth_l1_loss binary_cross_entropy addcdiv"),
    (iterator("*"), "floor_divide heaviside rsub"),
    (iterator("other"), "logical_and logical_or logical_xor"),
    (iterator("tensor2"), "addcmul"),
    (iterator("weight"), "lerp"),
    (fetching("value", then=iterator()), "index_fill"),
    (fetching("lr"), "_fused_adam _fused_adamw _fused_sgd _fused_adagrad"),
    (_index, "index _unsafe_index"),
    (_index_put, "index_put _index_put_impl _unsafe_index_put"),
    (_masked_fill, "masked_fill"),
    (_where, "where"),
    (_set, "set"),
]
_RULES = {name: rule for rule, names in _TABLE for name in names.split()}


def listed_rule(kernel: Kernel) -> Rule | None:
    if kernel.namespace not in ("aten", "torchvision"):
        return unknown
    return _RULES.get(kernel.name.removesuffix("_"))


def default_rule(kernel: Kernel) -> Rule:
    return iterator("*") if kernel.is_pointwise else one_device

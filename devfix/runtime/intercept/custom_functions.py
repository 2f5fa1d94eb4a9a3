"""`torch.autograd.Function`: labels the gradients that a backward gets, and checks those it returns."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.autograd.function import BackwardCFunction

from devfix.runtime.core import patches
from devfix.runtime.core.conflict import Origin
from devfix.runtime.core.faults import hide_our_frames
from devfix.runtime.core.private import untraced
from devfix.runtime.core.tags import device_of, origin_or_untracked
from devfix.runtime.cuda_rules import wording
from devfix.runtime.intercept.gradient_labels import checked, is_misplaced, labelled
from devfix.runtime.session import Session


class _Signature(NamedTuple):
    inputs: list[str | None]
    """The device of each input that needs a gradient."""
    outputs: list[Origin | None]


def install(session: Session) -> None:
    function: Any = torch.autograd.Function
    node: Any = BackwardCFunction
    patches.replace(function, apply=classmethod(_noting_devices(vars(function)["apply"])))
    patches.replace(node, apply=_checking_devices(session, node.apply))


def _noting_devices(apply: Any) -> Callable[..., Any]:
    """`apply` is an unbound class method, which is native from torch 2.14 on."""

    @functools.wraps(apply)
    def noting(cls: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            result = apply.__get__(None, cls)(*args, **kwargs)
        except Exception as error:
            hide_our_frames(error)
            raise
        outputs = result if isinstance(result, tuple) else (result,)
        with untraced():
            nodes = (output.grad_fn for output in outputs if isinstance(output, torch.Tensor))
            node = next((node for node in nodes if isinstance(node, BackwardCFunction)), None)
            if node is not None and not hasattr(node, "_devfix_signature"):
                node._devfix_signature = _Signature(  # type: ignore[attr-defined]
                    [
                        device_of(arg) if isinstance(arg, torch.Tensor) and arg.requires_grad else None
                        for arg in args
                    ],
                    [origin_or_untracked(out) if isinstance(out, torch.Tensor) else None for out in outputs],
                )
        return result

    return noting


def _checking_devices(session: Session, apply: Callable[..., Any]) -> Callable[..., Any]:
    def run(node: Any, signature: _Signature, gradients: tuple[Any, ...]) -> Any:
        incoming = [
            gradient if origin is None else labelled(session, gradient, origin)
            for gradient, origin in zip(gradients, signature.outputs, strict=True)
        ]
        home = next(origin.device for origin in signature.outputs if origin is not None)
        result = session.devices.as_engine_thread(home, apply, node, *incoming)
        outgoing = list(result) if isinstance(result, tuple) else [result]
        for index, (gradient, expected) in enumerate(zip(outgoing, signature.inputs, strict=False)):
            if expected is not None and is_misplaced(gradient, expected):
                message = wording.invalid_gradient(index, expected, device_of(gradient), type(node).__name__)
                outgoing[index] = checked(session, type(node).__name__, gradient, expected, (index,), message)
        return tuple(outgoing) if isinstance(result, tuple) else outgoing[0]

    @functools.wraps(apply)
    def checking(node: Any, *gradients: Any) -> Any:
        signature = getattr(node, "_devfix_signature", None)
        try:
            if signature is None or len(gradients) != len(signature.outputs):
                return apply(node, *gradients)
            return run(node, signature, gradients)
        except Exception as error:
            hide_our_frames(error)
            raise

    return checking

"""Backward: keeps the mode on inside it, and labels gradients wherever the program can see one.

The engine's own tensors carry no tag. A gradient gets its tensor's origin when it reaches a hook, a custom
function, `.grad` or the result of `autograd.grad`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Kwargs, inherit
from devfix.runtime.core.conflict import Argument, Conflict, Origin
from devfix.runtime.core.tags import device_of, origin_of, origin_or_untracked
from devfix.runtime.cuda_rules import wording
from devfix.runtime.intercept import node_devices
from devfix.runtime.intercept.gradient_labels import is_misplaced, labelled
from devfix.runtime.intercept.moved_parameters import MovedParameters
from devfix.runtime.session import Session

_GRAD: Any = torch.Tensor.grad


class Backward:
    def __init__(self, session: Session, moved: MovedParameters) -> None:
        self._session = session
        self._moved = moved

    def install(self) -> None:
        handle = self._session.handle
        handle(_GRAD.__get__, self._read)
        handle(_GRAD.__set__, self._assign)
        handle(torch.Tensor.backward, functools.partial(self._start, "backward", 1, "gradient"))
        handle(torch.autograd.backward, functools.partial(self._start, "backward", 1, "grad_tensors"))
        handle(torch.autograd.grad, self._grad)
        private.wrap_backward_engine(self._intercepting)

    def _read(self, func: Any, args: Args, kwargs: Kwargs) -> Any:
        tensor = args[0]
        gradient = func(*args)
        if gradient is None:
            if not tensor.is_leaf:
                self._session.grad_read(tensor)
        elif origin_of(gradient) is None and gradient.device == tensor.device:
            inherit(gradient, origin_or_untracked(tensor))
        return gradient

    def _assign(self, func: Any, args: Args, kwargs: Kwargs) -> None:
        tensor, gradient = args
        if isinstance(gradient, torch.Tensor):
            home, found = device_of(tensor), device_of(gradient)
            if home != found and "meta" not in (home, found):
                message = wording.assigned_gradient(home, found)
                arguments = [Argument(tensor, (0,), home, is_written=True), Argument(gradient, (1,), found)]
                conflict = Conflict("gradient", "grad", arguments, message, home)
                args = (
                    tensor,
                    self._session.devices.move(
                        gradient, self._session.refuse(conflict, RuntimeError(message))
                    ),
                )
        func(*args)

    def _start(self, op: str, position: int, keyword: str, func: Any, args: Args, kwargs: Kwargs) -> Any:
        roots = _as_tuple(args[0])
        tensors = [root for root in roots if isinstance(root, torch.Tensor)]
        if tensors:
            self._session.visit(device_of(tensors[0]))
            self._session.backward(tensors)
        supplied = kwargs.get(keyword)
        if supplied is not None:
            gradients = self._check_supplied(op, position, roots, supplied)
            kwargs = {**kwargs, keyword: gradients[0] if isinstance(supplied, torch.Tensor) else gradients}
        return self._moved.run_backward(func, args, kwargs)

    def _check_supplied(self, op: str, position: int, roots: Sequence[Any], supplied: Any) -> list[Any]:
        gradients = list(_as_tuple(supplied))
        for index, (root, gradient) in enumerate(zip(roots, gradients, strict=False)):
            if isinstance(root, torch.Tensor) and is_misplaced(gradient, home := device_of(root)):
                found = device_of(gradient)
                message = wording.invalid_gradient(index, home, found)
                slot = (position,) if isinstance(supplied, torch.Tensor) else (position, index)
                arguments = [Argument(root, (0,), home), Argument(gradient, slot, found)]
                target = self._session.refuse(
                    Conflict("gradient", op, arguments, message, home), RuntimeError(message)
                )
                gradients[index] = self._session.devices.move(gradient, target)
        return gradients

    def _grad(self, func: Any, args: Args, kwargs: Kwargs) -> Any:
        results = self._start("grad", 2, "grad_outputs", func, args, kwargs)
        if not isinstance(results, tuple):
            return results
        return tuple(
            labelled(self._session, result, origin) if origin else result
            for result, origin in zip(results, map(_origin_of_input, _as_tuple(args[1])), strict=False)
        )

    def _intercepting(self, run_backward: Callable[..., Any]) -> Callable[..., Any]:
        """The engine copies this thread's modes to wherever it runs hooks and custom functions."""

        @functools.wraps(run_backward)
        def run(*args: Any, **kwargs: Any) -> Any:
            with self._session.intercepting():
                return run_backward(*args, **kwargs)

        return run


def _origin_of_input(source: Any) -> Origin | None:
    """`autograd.grad` takes tensors, and edges of the graph."""
    if isinstance(source, torch.Tensor):
        return origin_or_untracked(source)
    return node_devices.of_output(source.node, source.output_nr) if hasattr(source, "output_nr") else None


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) and not hasattr(value, "output_nr") else (value,)

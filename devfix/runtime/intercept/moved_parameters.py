"""Parameters that change device while a view or an autograd graph still refers to them.

CUDA notices only in backward, far from the cause, so the evidence is taken earlier and confirmed there.
"""

import weakref
from typing import Any

import torch
from torch.autograd.graph import get_gradient_edge

from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Kwargs, arguments_of, replace
from devfix.runtime.core.conflict import Argument, Conflict, Origin
from devfix.runtime.core.tags import device_of, origin_or_untracked, tag_holder
from devfix.runtime.cuda_rules import wording
from devfix.runtime.intercept.gradient_labels import labelled
from devfix.runtime.record import Incident
from devfix.runtime.session import Session

_DATA: Any = torch.Tensor.data


class _Move:
    """Lives as long as a graph that was built before the move."""

    def __init__(self, incident: Incident | None) -> None:
        self.incident = incident


class _StaleView(torch.autograd.Function):
    """Has the stale view's values, and sends its gradient to the same part of the base."""

    @staticmethod
    def forward(ctx: Any, fresh: torch.Tensor, stale: torch.Tensor, on_backward: Any) -> torch.Tensor:
        ctx.on_backward = on_backward
        return stale.detach()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        return ctx.on_backward(gradient), None, None


def is_stale_stand_in(tensor: torch.Tensor) -> bool:
    return type(tensor.grad_fn).__name__ == f"{_StaleView.__name__}Backward"


class MovedParameters:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.left_behind: dict[int, int] = {}
        """Live storages that a parameter has left, by id, with the parameter's offset."""
        self._moves: weakref.WeakValueDictionary[tuple[str, str], _Move] = weakref.WeakValueDictionary()

    def install(self) -> None:
        self._session.handle(_DATA.__set__, self._assign_data)

    def _assign_data(self, func: Any, args: Args, kwargs: Kwargs) -> None:
        tensor, data = args
        if not isinstance(data, torch.Tensor):
            return func(*args)  # type: ignore[no-any-return]
        before, after = origin_or_untracked(tensor), device_of(data)
        if before.device == after or "meta" in (before.device, after):
            return func(*args)  # type: ignore[no-any-return]
        with private.untraced():
            is_trained = tensor.is_leaf and tensor.requires_grad
            if is_trained:
                labelled(self._session, tensor.grad, before)
            if not (
                is_trained and private.is_held_by_torch(tensor) and not torch.is_inference_mode_enabled()
            ):
                return func(*args)  # type: ignore[no-any-return]
            self._watch_storage(tensor)
            self._watch_graph(tensor, before, data)
            return self._session.devices.assign_data(func, tensor, data)

    def _watch_storage(self, tensor: torch.Tensor) -> None:
        storage = tag_holder(tensor)
        if tensor.layout == torch.strided and id(storage) not in self.left_behind:
            self.left_behind[id(storage)] = int(tensor.storage_offset())
            weakref.finalize(storage, self.left_behind.pop, id(storage), None).atexit = False

    def _watch_graph(self, tensor: torch.Tensor, before: Origin, data: torch.Tensor) -> None:
        session, after = self._session, device_of(data)
        message = wording.two_devices(before.device, after)
        move = self._moves.get((before.device, after))
        if move is None:
            arguments = [Argument(tensor, (0,), before.device), Argument(data, (1,), after)]
            incident = session.describe(Conflict("moved-mid-step", "backward", arguments, message, after))
            move = self._moves[before.device, after] = _Move(incident)
        alive = weakref.ref(tensor)

        def accumulate(gradients: tuple[Any, ...]) -> Any:
            parameter, gradient = alive(), labelled(session, gradients[0], before)
            if parameter is None or gradient is None:
                return None
            with private.untraced():
                earlier = parameter.grad
                if earlier is None:
                    return (gradient,)
                home = device_of(labelled(session, earlier, origin_or_untracked(parameter)))
            if home == before.device:
                return (gradient,)
            session.settle(move.incident, RuntimeError(message))
            # A hook may not hand the engine a gradient on another type of device.
            with private.untraced():
                earlier.add_(session.devices.move(gradient, home))
            return (None,)

        get_gradient_edge(tensor).node.register_prehook(accumulate)

    def check_operands(self, op: str, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
        """The call's arguments, with each stale view replaced by one that reports itself in backward."""
        if not torch.is_grad_enabled() or private.in_transform():
            return args, kwargs
        stand_ins = {}
        with private.untraced():
            for argument in arguments_of(op, args, kwargs):
                base = private.base_of(argument.value)
                if base is None or argument.is_written or not argument.value.requires_grad:
                    continue
                offset = self.left_behind.get(id(tag_holder(argument.value)))
                if offset is not None and base.is_leaf and device_of(base) != argument.device:
                    stand_ins[argument.slot] = self._stand_in(op, argument, base, offset)
        return replace(args, kwargs, stand_ins)

    def _stand_in(self, op: str, argument: Argument, base: torch.Tensor, offset: int) -> Any:
        session, view, home = self._session, argument.value, device_of(base)
        message = wording.invalid_gradient(0, home, argument.device, "ViewBackward0")
        incident = session.describe(Conflict("stale-view", op, [argument], message, home))

        def on_backward(gradient: torch.Tensor) -> torch.Tensor:
            session.settle(incident, RuntimeError(message))
            return session.devices.move(gradient, home)

        start = view.storage_offset() - offset + base.storage_offset()
        fresh = base.as_strided(view.size(), view.stride(), start)
        return _StaleView.apply(fresh, view.detach(), on_backward)  # type: ignore[no-untyped-call]

    def run_backward(self, func: Any, args: Args, kwargs: Kwargs) -> Any:
        if not self._moves:
            return func(*args, **kwargs)
        try:
            # With a thread for each GPU, it would be chance which of two gradients arrives first.
            with torch.autograd.set_multithreading_enabled(False):
                return func(*args, **kwargs)
        except RuntimeError as error:
            self._explain(error)
            raise

    def _explain(self, error: RuntimeError) -> None:
        """A real kernel that saved a parameter fails on it before any gradient is accumulated."""
        if hasattr(error, "__notes__") or not self._session.devices.is_refusal(error):
            return
        for (before, after), move in list(self._moves.items()):
            if move.incident is not None and before in str(error) and after in str(error):
                self._session.confirm(move.incident)
                self._session.recorder.explain(move.incident, error)

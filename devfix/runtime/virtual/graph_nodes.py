"""A `grad_fn` in the program's hands: its hooks, the nodes after it, and the tensors that it has saved.

Native code knows nothing of virtual GPUs, so a node's class is wrapped when the program first gets one.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.autograd.function import BackwardCFunction

from devfix.common.device_names import is_gpu
from devfix.runtime.core import patches, private
from devfix.runtime.core.arguments import Args, Kwargs, inherit, tensors_in
from devfix.runtime.core.conflict import Origin
from devfix.runtime.core.faults import hide_our_frames
from devfix.runtime.core.private import nodes
from devfix.runtime.core.tags import origin_or_untracked
from devfix.runtime.intercept import node_devices
from devfix.runtime.intercept.gradient_hooks import accepted
from devfix.runtime.intercept.gradient_labels import labelled
from devfix.runtime.session import Session

_GRAD_FN: Any = torch.Tensor.grad_fn
_NUMBER_DTYPES = (torch.bool, torch.int64, torch.float64, torch.complex128)
"""A Python number among the operands is saved as a CPU tensor of one of these."""


class _Place(NamedTuple):
    """Where a gradient belongs."""

    origin: Origin | None
    receiver: str | None
    """The node that refuses it on another GPU, if one does."""


class GraphNodes:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._wrapped: set[type] = set()

    def install(self) -> None:
        self._session.handle(_GRAD_FN.__get__, self._read)
        self._wrap(BackwardCFunction, patches.replace)

    def _read(self, func: Any, args: Args, kwargs: Kwargs) -> Any:
        node = func(*args)
        if node is not None:
            node_devices.note(args[0])
            self._prepare(node)
        return node

    def _prepare(self, node: Any) -> None:
        if type(node) not in self._wrapped and not isinstance(node, BackwardCFunction):
            self._wrapped.add(type(node))
            self._wrap(type(node), nodes.force_attributes)

    def _wrap(self, kind: Any, replace: Callable[..., None]) -> None:
        saved = {
            name: property(functools.partial(_read_saved, member, name))
            for name, member in vars(kind).items()
            if name.startswith((nodes.SAVED, nodes.RAW_SAVED))
        }
        replace(
            kind,
            next_functions=property(functools.partial(self._read_next, kind.next_functions)),
            register_prehook=self._registering(kind.register_prehook, is_before=True),
            register_hook=self._registering(kind.register_hook, is_before=False),
            **saved,
        )

    def _read_next(self, native: Any, node: Any) -> Any:
        edges = native.__get__(node)
        node_devices.note_next(node, edges)
        for following, _ in edges:
            if following is not None:
                self._prepare(following)
        return edges

    def _registering(self, register: Any, is_before: bool) -> Callable[..., Any]:
        @functools.wraps(register)
        def register_checked(node: Any, hook: Any) -> Any:
            is_ours = private.is_untraced() or not self._session.is_intercepting()
            return register(node, hook if is_ours else self._checking(node, hook, is_before))

        return register_checked

    def _checking(self, node: Any, hook: Any, is_before: bool) -> Callable[..., Any]:
        """The hook must not keep its node alive, so all that it needs is looked up now."""
        session = self._session
        outputs = [_place(node, index) for index in range(nodes.count_outputs(node))]
        inputs = [] if is_before else [_place(*edge) for edge in node.next_functions]

        @functools.wraps(hook)
        def checking(*gradients: tuple[Any, ...]) -> Any:
            # Before the node runs it gets the gradients of its outputs; after, those of its inputs first.
            places = [[place() for place in each] for each in ([outputs] if is_before else [inputs, outputs])]
            home = next((each.origin.device for each in places[-1] if each.origin), "cpu")
            try:
                with private.untraced():
                    given = [_labelled(session, *pair) for pair in zip(gradients, places, strict=True)]
                results = session.devices.as_engine_thread(home, hook, *given)
                if results is None:
                    return given[0]
                if type(results) is not tuple or not len(results) == len(given[0]) == len(places[0]):
                    return results
                return tuple(
                    accepted(session, hook, before, after, place.receiver)
                    for before, after, place in zip(given[0], results, places[0], strict=True)
                )
            except Exception as error:
                hide_our_frames(error)
                raise

        return checking


def _place(node: Any, index: int) -> Callable[[], _Place]:
    """A parameter may move between now and backward."""
    if node is not None and node_devices.is_accumulator(node):
        parameter = node.variable
        return lambda: _Place(origin_or_untracked(parameter), None)
    place = _Place(None, None) if node is None else _Place(node_devices.of_output(node, index), node.name())
    return lambda: place


def _labelled(session: Session, gradients: tuple[Any, ...], places: list[_Place]) -> tuple[Any, ...]:
    if len(gradients) != len(places):
        return gradients
    return tuple(
        labelled(session, gradient, place.origin) if place.origin else gradient
        for gradient, place in zip(gradients, places, strict=True)
    )


def _read_saved(native: Any, name: str, node: Any) -> Any:
    """What has no tag was made inside the operator, as the indices of a pooling are."""
    saved, home = native.__get__(node), node_devices.of_output(node)
    if home is not None and is_gpu(home.device):
        with private.untraced():
            for _, tensor in tensors_in(nodes.contents(saved) if name.startswith(nodes.RAW_SAVED) else saved):
                is_number = tensor.dim() == 0 and tensor.dtype in _NUMBER_DTYPES and "result" not in name
                if not is_number:
                    inherit(tensor, home)
    return saved

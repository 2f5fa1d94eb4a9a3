"""Hooks on tensors and modules: labels the gradients that they get, and checks those they return."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.hooks import BackwardHook

from devfix.common.device_names import type_of
from devfix.runtime.core import patches
from devfix.runtime.core.arguments import Args, Kwargs
from devfix.runtime.core.faults import hide_our_frames
from devfix.runtime.core.tags import device_of, origin_of, origin_or_untracked
from devfix.runtime.cuda_rules import wording
from devfix.runtime.intercept.gradient_labels import checked, is_misplaced, labelled
from devfix.runtime.session import Session


def install(session: Session) -> None:
    session.handle(torch.Tensor.register_hook, functools.partial(_register_on_tensor, session))

    @patches.around("__init__", BackwardHook)
    def hook_module(
        original: patches.Function, self: Any, module: Any, user_hooks: Any, user_pre_hooks: Any
    ) -> None:
        hooks = ([_checking(session, hook) for hook in each] for each in (user_hooks, user_pre_hooks))
        original(self, module, *hooks)


def _register_on_tensor(session: Session, func: Any, args: Args, kwargs: Kwargs) -> Any:
    tensor, hook = args[0], args[1] if len(args) > 1 else kwargs["hook"]
    origin = origin_or_untracked(tensor)
    node = None if tensor.grad_fn is None else tensor.grad_fn.name()
    # A parameter may move after this. Any other tensor may be gone when its gradient comes.
    alive = weakref.ref(tensor)

    @functools.wraps(hook)
    def labelling(gradient: Any) -> Any:
        owner = alive()
        home = origin if owner is None else origin_or_untracked(owner)
        try:
            given = labelled(session, gradient, home)
            result = session.devices.as_engine_thread(home.device, hook, given)
            return accepted(session, hook, given, result, node)
        except Exception as error:
            hide_our_frames(error)
            raise

    return func(*(tensor, labelling))


def _checking(session: Session, hook: Callable[..., Any]) -> Callable[..., Any]:
    """For a module's full hook or pre-hook, whose result replaces its second argument."""

    def checking(module: Any, given: Any, *others: Any) -> Any:
        try:
            results = hook(module, given, *others)
            if not isinstance(results, tuple | list) or len(results) != len(given):
                return results
            return tuple(accepted(session, hook, *pair) for pair in zip(given, results, strict=True))
        except Exception as error:
            hide_our_frames(error)
            raise

    return checking


def accepted(session: Session, hook: Any, given: Any, result: Any, node: str | None = None) -> Any:
    """The engine refuses another kind of device at once, and another GPU when `node` passes it on."""
    if not all(isinstance(each, torch.Tensor) and origin_of(each) for each in (given, result)):
        return result
    expected, found = device_of(given), device_of(result)
    if type_of(expected) != type_of(found):
        message = wording.changed_by_hook(getattr(hook, "__name__", "hook"), expected, found, given.dtype)
    elif node is not None and "Copy" not in node and is_misplaced(result, expected):
        message = wording.invalid_gradient(0, expected, found, node)
    else:
        return result
    return checked(session, "hook", result, expected, (0,), message)

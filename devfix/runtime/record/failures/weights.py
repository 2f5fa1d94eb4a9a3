"""Weights that are on the meta device, or that a `device_map` has placed."""

import re
from collections.abc import Iterator, Mapping

import torch
from torch import nn

from devfix.common.device_names import is_gpu
from devfix.runtime.core.conflict import Argument, Conflict, about
from devfix.runtime.core.private import (
    execution_device,
    is_module_move,
    is_saved,
    module_tensors,
    storage_of,
    submodules,
    untraced,
)
from devfix.runtime.core.specs import resolved
from devfix.runtime.core.tags import device_of, origin_of
from devfix.runtime.record.failures.failure import Failure
from devfix.runtime.record.scope import current_gpu, module_devices, plain_attributes
from devfix.trace.records import EmptyLoad, ErrorKind, Fact, Span

_META = re.compile(r"\bmeta\b", re.IGNORECASE)
_REFUSALS: dict[ErrorKind, re.Pattern[str]] = {
    "dispatched": re.compile(
        r"can't move a model that has some modules offloaded|\.to` is not supported for"
        r"|loaded with `accelerate` and therefore cannot be moved"
    ),
    "spread": re.compile(
        r"train a model that has been loaded with|only work with single-device/multiple-dev"
    ),
}


def conflict_behind(failure: Failure) -> Conflict | None:
    modules = list(failure.values(nn.Module))
    with untraced():
        for kind, wording in _REFUSALS.items():
            for module in modules if wording.search(failure.message) else ():
                if len(module_devices(module)) > (kind == "spread"):
                    tensor = next(module_tensors(module))
                    return about(kind, "", device_of(tensor), current_gpu(), tensor)
        return _about_meta(failure, modules) if _META.search(failure.message) else None


def empty_load(span: Span, module: nn.Module, state: Mapping[str, object]) -> EmptyLoad:
    """Taken at the load, since neither the state dict nor the module need be at hand when the error comes."""
    pairs = [
        (own, saved)
        for name, own in (*module.named_parameters(), *module.named_buffers())
        if isinstance(saved := state.get(name), torch.Tensor)
    ]
    is_cast = any(own.dtype != saved.dtype for own, saved in pairs)
    memory = [(id(storage), saved.storage_offset()) for _, saved in pairs if (storage := storage_of(saved))]
    return EmptyLoad(span, tuple(facts_of(module)), is_cast or len(set(memory)) < len(memory))


def _about_meta(failure: Failure, modules: list[nn.Module]) -> Conflict | None:
    """Its arguments are one tensor for each placement on the meta device, of those that were at hand."""
    tensors = list(failure.values(torch.Tensor))
    homes = [execution_device(each) for each in (*modules, *failure.modules.alive())]
    homes = [resolved(each) for each in homes if each is not None]
    # A module that fails to move would fail again at its next tensor.
    is_moving = any(map(is_module_move, failure.frames[:3]))
    whole = failure.first_argument_of_call()
    whole = whole if is_moving and isinstance(whole, nn.Module) else next(iter(modules), None)
    at_hand = (
        [*tensors, *module_tensors(whole)] if whole is not None and (is_moving or not homes) else tensors
    )
    empty = {origin_of(each): each for each in reversed(at_hand) if device_of(each) == "meta"}
    if not empty:
        return None
    home = next(iter(homes), None) or next(filter(is_gpu, map(device_of, tensors)), "cpu")
    arguments = [Argument(each, ("meta", index), "meta") for index, each in enumerate(empty.values())]
    facts = [] if whole is None else list(facts_of(whole))
    # An input that was sent to the meta device may fail far from the module that named it.
    if homes and whole is None:
        facts.append("offloaded")
    return Conflict("meta", "move" if is_moving else "", arguments, required=home, facts=tuple(facts))


def facts_of(module: nn.Module) -> Iterator[Fact]:
    if any(execution_device(each) is not None for each in submodules(module)):
        yield "offloaded"
    if len(list(module.named_parameters(remove_duplicate=False))) > len(list(module.parameters())):
        yield "tied"
    plain = (value for each in submodules(module) for value in plain_attributes(each).values())
    if any(map(torch.is_tensor, plain)) or not all(
        is_saved(module, name) for name, _ in module.named_buffers()
    ):
        yield "unsaved"

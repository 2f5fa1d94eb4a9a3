"""The private parts of torch that the recorder reads."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.utils.data.dataloader import _BaseDataLoaderIter as LoaderIterator

__all__ = [
    "LoaderIterator",
    "module_tensors",
    "registered",
    "storage_of",
    "submodules",
    "untraced",
    "version_of",
]

REGISTRIES = {"_parameters": "parameter", "_buffers": "buffer", "_modules": "child"}
untraced = torch._C.DisableTorchFunction


def registered(module: nn.Module) -> Iterator[tuple[str, str, Any]]:
    """The link, name and value of what `module` itself registers, without calling any override."""
    state = object.__getattribute__(module, "__dict__")
    for registry, link in REGISTRIES.items():
        entries = state.get(registry)
        if isinstance(entries, dict):
            for name, value in list(entries.items()):
                if value is not None:
                    yield link, name, value


def submodules(module: nn.Module) -> Iterator[nn.Module]:
    """`module` and every module that is registered below it."""
    pending, seen = [module], {id(module)}
    while pending:
        yield (current := pending.pop())
        children = [
            value for link, _, value in registered(current) if link == "child" and id(value) not in seen
        ]
        seen.update(map(id, children))
        pending += reversed(children)


def module_tensors(module: nn.Module) -> Iterator[torch.Tensor]:
    """Every parameter and buffer at or below `module`."""
    return (value for each in submodules(module) for link, _, value in registered(each) if link != "child")


def storage_of(tensor: torch.Tensor) -> Any:
    """None for layouts that have no storage."""
    try:
        return tensor.untyped_storage()
    except (RuntimeError, ValueError):
        return None


def version_of(tensor: torch.Tensor) -> int:
    """Counts in-place writes. Inference tensors keep no count."""
    return 0 if tensor.is_inference() else int(tensor._version)

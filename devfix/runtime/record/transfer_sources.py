"""Links the result of a transfer to its source, keeping neither alive."""

import weakref
from typing import Any

import torch

from devfix.runtime.core.private import storage_of, version_of

_MARK = "_devfix_copied_from"


def mark_copy(source: torch.Tensor, copy: torch.Tensor) -> None:
    # The storages are referred to, since torch refuses to swap a tensor that has a weak reference.
    source_storage, storage = storage_of(source), storage_of(copy)
    if source_storage is not None and storage is not None and not source.is_nested:
        is_trainable = copy.requires_grad and _is_leaf_or_its_cast(source)
        setattr(storage, _MARK, (weakref.ref(source_storage), _state(source), _state(copy), is_trainable))


def is_current_copy(copy: torch.Tensor, source: torch.Tensor) -> bool:
    """Whether `copy` came from `source`, and only the device tells them apart."""
    mark = getattr(storage_of(copy), _MARK, None)
    return (
        mark is not None
        and mark[0]() is storage_of(source)
        and mark[1:3] == (_state(source), _state(copy))
        and (copy.dtype, copy.shape, copy.requires_grad) == (source.dtype, source.shape, source.requires_grad)
    )


def has_live_source(copy: torch.Tensor) -> bool:
    """Whether the program still holds the tensor that `copy` was moved from."""
    mark = getattr(storage_of(copy), _MARK, None)
    return mark is not None and mark[0]() is not None and not copy.requires_grad


def leaf_behind(tensor: torch.Tensor) -> torch.Tensor | None:
    """The leaf that gets the gradient, if `tensor` is its moved copy."""
    mark = getattr(storage_of(tensor), _MARK, None)
    node: Any = tensor.grad_fn if mark is not None and mark[3] else None
    while node is not None and node.next_functions:
        node = node.next_functions[0][0]
    return getattr(node, "variable", None)


def _state(tensor: torch.Tensor) -> tuple[Any, ...]:
    return version_of(tensor), tensor.storage_offset(), tensor.shape, tensor.stride()


def _is_leaf_or_its_cast(tensor: torch.Tensor) -> bool:
    node = tensor.grad_fn
    return node is None or (
        node.name() == "ToCopyBackward0" and hasattr(node.next_functions[0][0], "variable")
    )

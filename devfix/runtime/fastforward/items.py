"""Gets a later item of a running loop's iterable, without making the items before it."""

import itertools
import operator
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from types import GeneratorType
from typing import Any

import torch
from torch.utils.data import DataLoader

from devfix.runtime.core.patches import observe
from devfix.runtime.core.private import LoaderIterator, batches_from, batches_taken, can_skip_batches
from devfix.runtime.fastforward.lengths import unwrapped

Fetch = Callable[[], Iterable[Any]]
"""Gives an iterable that starts with the item. It is lazy, so an error in it shows no frame of ours."""

_IN_ORDER = (list.__iter__, tuple.__iter__, range.__iter__, deque.__iter__, torch.Tensor.__iter__)
_SEQUENCE_ITERATORS = {
    *("list_iterator", "tuple_iterator", "range_iterator", "longrange_iterator"),
    "iterator",  # Of anything that has only `__getitem__`, and of NumPy's arrays.
}

_loader_of: weakref.WeakKeyDictionary[Any, weakref.ref[Any]] = weakref.WeakKeyDictionary()


def watch_loaders() -> None:
    """A `for` over a loader keeps the iterator to itself."""

    def started(_result: None, _earlier: None, iterator: Any, loader: Any) -> None:
        _loader_of[iterator] = weakref.ref(loader)

    observe(LoaderIterator, "__init__", started)


def item_at(iterable: Any, taken: int, number: int) -> Fetch | None:
    """For item `number` of a loop that has had `taken`. None if only those between lead to it."""
    source = unwrapped(iterable)
    if source is not iterable:
        return item_at(source, taken, number)
    if type(source) is enumerate:
        inner, count = _state(source)[1]
        fetch = item_at(inner, taken, number)
        return (lambda: enumerate(fetch(), count + number - taken)) if fetch else None
    if type(source) is zip:
        parts = [item_at(each, taken, number) for each in _state(source)[1]]
        return (lambda: zip(*(part() for part in parts if part), strict=False)) if all(parts) else None
    if type(source) is itertools.count:
        start = repr(source).removeprefix("count(").removesuffix(")")
        return (lambda: [int(start) + number - taken]) if start.isdigit() else None
    if isinstance(source, GeneratorType):
        # That of a progress bar inside `enumerate` or `zip`.
        owner = source.gi_frame and source.gi_frame.f_locals.get("self")
        return item_at(owner, taken, number) if unwrapped(owner) is not owner else None
    if isinstance(source, DataLoader | LoaderIterator):
        return _batch_at(source, taken, number)
    if type(source).__module__ == "builtins" and type(source).__name__ in _SEQUENCE_ITERATORS:
        _, (sequence,), *state = _state(source)
        # From Python 3.12 on, the iterator of a range gives what is left of the range, and no position.
        return _element_at(sequence, (state[0] or 0 if state else 0) + number - taken)
    return _element_at(source, number) if _goes_by_index(type(source)) else None


def _state(iterator: Any) -> Any:
    """How pickle would make it again."""
    return iterator.__reduce__()


def _goes_by_index(kind: type) -> bool:
    if not hasattr(kind, "__iter__"):
        return hasattr(kind, "__getitem__")
    return kind.__iter__ in _IN_ORDER or (kind.__module__, kind.__name__) == ("numpy", "ndarray")


def _element_at(sequence: Any, index: int) -> Fetch | None:
    if not hasattr(sequence, "__len__") or index >= len(sequence):
        return None
    return lambda: map(operator.getitem, [sequence], [index])


def _batch_at(source: Any, taken: int, number: int) -> Fetch | None:
    if not isinstance(source, DataLoader):
        iterators = [source]
    elif type(source).__iter__ is DataLoader.__iter__:
        iterators = [each for each, loader in list(_loader_of.items()) if loader() is source]
    else:
        return None
    iterator = next((each for each in reversed(iterators) if batches_taken(each) == taken), None)
    if iterator is None or not can_skip_batches(iterator):
        return None
    return lambda: batches_from(iterator, number)

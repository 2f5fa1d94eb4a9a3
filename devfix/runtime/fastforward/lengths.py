"""What can be known of an iterable without taking anything from it."""

import dis
import inspect
import itertools
import math
import operator
from collections.abc import Mapping, MappingView, Set
from functools import cache
from types import CodeType, GeneratorType
from typing import Any

from torch import nn

_FEW = 16


def length_of(iterable: Any) -> float | None:
    """Infinite if it never ends, None if it does not say."""
    try:
        return _length(unwrapped(iterable))
    except Exception:
        return None


def counts_up(iterable: Any) -> bool:
    """Whether it gives consecutive integers."""
    inner = unwrapped(iterable)
    if isinstance(inner, itertools.count):
        return "," not in repr(inner)
    return isinstance(inner, range) and inner.step == 1


def enumerates(iterable: Any) -> bool:
    return isinstance(unwrapped(iterable), enumerate)


def lists_cases(iterable: Any) -> bool:
    """Whether its items are likely to differ in kind, as splits, models and settings do."""
    inner = unwrapped(iterable)
    if isinstance(inner, list | tuple):
        return len(inner) <= _FEW
    return isinstance(inner, Mapping | MappingView | Set | nn.Module)


def unwrapped(iterable: Any) -> Any:
    is_progress_bar = str(type(iterable).__module__).startswith("tqdm")
    return getattr(iterable, "iterable", iterable) if is_progress_bar else iterable


def _length(iterable: Any) -> float | None:
    if isinstance(iterable, itertools.count | itertools.cycle):
        return math.inf
    if isinstance(iterable, enumerate):
        return length_of(iterable.__reduce__()[1][0])
    if isinstance(iterable, zip):
        lengths = [length_of(each) for each in iterable.__reduce__()[1]]
        return None if None in lengths else min(length or 0 for length in lengths)
    if isinstance(iterable, GeneratorType):
        if not _can_return(iterable.gi_code):
            return math.inf
        is_method = iterable.gi_code.co_name == "__iter__"
        return length_of(inspect.getgeneratorlocals(iterable)["self"]) if is_method else None
    hint = operator.length_hint(iterable, -1)
    return hint if hint >= 0 else None


@cache
def _can_return(code: CodeType) -> bool:
    return any(step.opname in ("RETURN_VALUE", "RETURN_CONST") for step in dis.get_instructions(code))

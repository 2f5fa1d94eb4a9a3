"""The nodes of an autograd graph."""

import ctypes
import gc
from typing import Any

import torch

from devfix.runtime.core.patches import replace_item

SavedTensor: Any = torch._C._autograd.SavedTensor
SAVED, RAW_SAVED = "_saved_", "_raw_saved_"
"""How the attributes begin that give what a node has saved: unpacked, and as a `SavedTensor`."""


def force_attributes(native_class: type, /, **values: object) -> None:
    """Sets attributes of a node's class, which Python takes to be immutable."""
    (members,) = gc.get_referents(vars(native_class))
    for name, value in values.items():
        replace_item(members, name, value, f"torch._C._functions.{native_class.__name__}")
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(native_class))


def count_outputs(node: Any) -> int:
    """How many tensors its operator made."""
    return len(node._input_metadata)


def contents(raw: Any) -> list[Any]:
    """What one or several `SavedTensor`s hold, without running a hook. Older releases do not tell."""
    return [getattr(each, "data", None) for each in (raw if isinstance(raw, tuple) else (raw,))]

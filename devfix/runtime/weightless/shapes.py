"""What a kernel would return, as its version for the meta device tells."""

from typing import Any

import torch

from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Kwargs
from devfix.runtime.weightless.pages import Layout

_MOST_REMEMBERED = 50_000
UNKNOWN = object()
"""There is no meta kernel, the shape depends on values, or the arguments are wrong."""

_known: dict[object, Any] = {}


def predict(operator: private.Operator, args: Args, kwargs: Kwargs, has_tensors: bool) -> Any:
    """The result, with a `Layout` in place of each tensor."""
    # A factor does not shape the result, and a scheduler would make each one new. The end of a range does.
    shaping = [float if has_tensors and type(each) is float else each for each in args]
    key = (
        operator,
        _described(shaping),
        *kwargs,
        _described(list(kwargs.values())),
        torch.get_default_dtype(),
    )
    if key not in _known:
        if len(_known) >= _MOST_REMEMBERED:
            _known.clear()
        _known[key] = _run_on_meta(operator, args, kwargs)
    return _known[key]


def layouts_in(prediction: Any) -> list[Layout]:
    if isinstance(prediction, Layout):
        return [prediction]
    parts = prediction if isinstance(prediction, list | tuple) else ()
    return [layout for part in parts for layout in layouts_in(part)]


def _described(value: Any) -> object:
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype
    if isinstance(value, list | tuple):
        return tuple(map(_described, value))
    return None if isinstance(value, torch.Generator) else (type(value), value)


def _run_on_meta(operator: private.Operator, args: Args, kwargs: Kwargs) -> Any:
    args, kwargs = private.tree_map_only(torch.Tensor, _on_meta, (args, kwargs))
    names = [name for name, _ in private.operator_parameters(operator)]
    for name, value in ("device", torch.device("meta")), ("generator", None), ("pin_memory", None):
        if name in names[len(args) :]:
            kwargs[name] = value
    try:
        return private.tree_map_only(torch.Tensor, Layout.of, operator(*args, **kwargs))
    except Exception:
        return UNKNOWN


def _on_meta(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")

"""Dataclasses to JSON values and back, checking every type on the way in."""

import dataclasses
import functools
import types
import typing
from typing import Any, Literal, TypeVar

T = TypeVar("T")


class ShapeError(ValueError):
    """A JSON value does not have the shape of the dataclass it should hold."""


def dump(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple | list):
        return [dump(item) for item in value]
    if isinstance(value, dict):
        return {key: dump(item) for key, item in value.items()}
    return {name: dump(getattr(value, name)) for name in _fields(value.__class__)}


def load(kind: type[T], value: Any) -> T:
    """Unknown keys are skipped, so that a format can gain optional fields without a new version."""
    return typing.cast(T, _load(kind, value, kind.__name__))


@functools.cache
def _fields(kind: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def _load(kind: Any, value: Any, where: str) -> Any:
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Literal and value in arguments:
        return value
    if origin in (types.UnionType, typing.Union):
        for option in arguments:
            try:
                return _load(option, value, where)
            except ShapeError:
                continue
    if origin is tuple and isinstance(value, list):
        return tuple(_load(arguments[0], item, where) for item in value)
    if origin is dict and isinstance(value, dict):
        return {key: _load(arguments[1], item, where) for key, item in value.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        fields = _fields(kind)
        known = {key: _load(fields[key], value[key], f"{where}.{key}") for key in value if key in fields}
        try:
            return kind(**known)
        except TypeError:
            raise ShapeError(f"{where} lacks a required field") from None
    raise ShapeError(f"{where} cannot be {repr(value)[:40]}")

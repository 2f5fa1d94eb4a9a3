"""Replacing parts of torch so that programs cannot tell."""

import functools
from collections.abc import Callable
from typing import Any

from devfix.runtime.intercept.faults import hide_our_frames

Function = Callable[..., Any]


def replace(owner: object, **values: object) -> None:
    """Sets attributes, whether or not this build of torch has them."""
    for name, value in values.items():
        setattr(owner, name, value)


def around(name: str, *owners: object) -> Callable[[Function], Function]:
    """Decorates `wrapper(original, *args, **kwargs)` to replace a function that all `owners` export."""

    def install(wrapper: Function) -> Function:
        original = getattr(owners[0], name)

        @functools.wraps(original, updated=() if isinstance(original, type) else ("__dict__",))
        def replacement(*args: Any, **kwargs: Any) -> Any:
            try:
                return wrapper(original, *args, **kwargs)
            except Exception as error:
                hide_our_frames(error)
                raise

        for owner in owners:
            setattr(owner, name, replacement)
        return wrapper

    return install


def stand_in_for(real: type, *others: type) -> type:
    """The metaclass for a subclass that takes the name of a C class, whose instances must still count."""

    class StandIn(type(real)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            if cls.__base__ is real:
                return isinstance(instance, (real, *others))
            return type.__instancecheck__(cls, instance)

    return StandIn


def nothing(*args: object, **kwargs: object) -> None:
    """For calls that have no effect on a machine where all work is synchronous."""

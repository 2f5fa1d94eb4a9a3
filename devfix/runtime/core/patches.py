"""Every change that devfix makes to torch, to other libraries and to Python goes through here."""

import functools
from collections.abc import Callable, MutableMapping
from typing import Any

from devfix.runtime.core.faults import drop_own_frame, hide_our_frames

Function = Callable[..., Any]

_patched: set[str] = set()


def patched() -> list[str]:
    """The dotted name of all that has been replaced in this process."""
    return sorted(_patched)


def replace(owner: object, /, **values: object) -> None:
    """Sets attributes of a module or a class, whether or not it has them."""
    prefix = f"{owner.__module__}." if isinstance(owner, type) else ""
    for name, value in values.items():
        setattr(owner, name, value)
        _patched.add(f"{prefix}{getattr(owner, '__name__', type(owner).__name__)}.{name}")


def replace_item(table: MutableMapping[Any, Any], key: object, value: object, table_name: str) -> None:
    table[key] = value
    _patched.add(f"{table_name}.{key}")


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
            replace(owner, **{name: replacement})
        return wrapper

    return install


def observe(
    owner: object,
    name: str,
    after: Callable[..., None] | None = None,
    before: Callable[..., Any] | None = None,
) -> None:
    """Both hooks get the method's arguments; `after` first gets its result and what `before` returned."""
    method = getattr(owner, name)

    @functools.wraps(method)
    def observed(*args: Any, **kwargs: Any) -> Any:
        earlier = before(*args, **kwargs) if before else None
        try:
            result = method(*args, **kwargs)
        except BaseException as error:
            drop_own_frame(error)
            raise
        if after:
            after(result, earlier, *args, **kwargs)
        return result

    replace(owner, **{name: observed})


def stand_in_for(real: type, *others: type) -> type:
    """The metaclass for a subclass that takes the name of a C class, whose instances must still count."""

    class StandIn(type(real)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            if cls.__base__ is real:
                return isinstance(instance, (real, *others))
            return type.__instancecheck__(cls, instance)

    return StandIn


def nothing(*args: object, **kwargs: object) -> None:
    """For a call that is to have no effect."""

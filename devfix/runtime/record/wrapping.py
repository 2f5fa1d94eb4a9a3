"""Observes calls of a method, leaving no frame of ours in the program's tracebacks."""

import functools
from collections.abc import Callable
from typing import Any


def observe(
    owner: type,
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
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        if after:
            after(result, earlier, *args, **kwargs)
        return result

    setattr(owner, name, observed)

"""Names this process, or the test that it is running, so that the name is the same in every run."""

from collections.abc import Callable

name = ""
_listeners: list[Callable[[], None]] = []


def become(new_name: str) -> None:
    global name
    for listener in _listeners:
        listener()
    name = new_name


def before_change(listener: Callable[[], None]) -> None:
    _listeners.append(listener)

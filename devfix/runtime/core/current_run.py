"""Tells the parts that hold on to settings when a spare process takes over the next run."""

from collections.abc import Callable

from devfix.trace.settings import Settings

FOLLOWED = (
    "patched",
    "cuts",
    "draws_file",
    "healed_tries",
    "gives_way",
    "records_parsers",
    "command",
    "only_imports",
)
"""The only fields that may then differ. Whatever keeps one of them from startup must use `follow`."""

_followers: list[Callable[[Settings], None]] = []


def follow(settings: Settings, take: Callable[[Settings], None]) -> None:
    """Calls `take` now, and again before each later run."""
    take(settings)
    _followers.append(take)


def change_to(settings: Settings) -> None:
    for take in _followers:
        take(settings)

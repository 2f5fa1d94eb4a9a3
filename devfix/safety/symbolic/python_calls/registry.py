"""The table of what each known function of Python does."""

from collections.abc import Callable

from devfix.safety.symbolic.run import Arguments, Run, Value

Action = Callable[[Run, Arguments], Value]
ACTIONS: dict[str, Action] = {}
"""By full name."""


def does(*names: str) -> Callable[[Action], Action]:
    def register(action: Action) -> Action:
        ACTIONS.update(dict.fromkeys(names, action))
        return action

    return register


def first_of(arguments: Arguments) -> Value:
    return arguments.get(0, "iterable") or {}

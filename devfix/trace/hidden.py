"""How a trace writes a key or an attribute whose name comes from the program's data and not from its code."""

import re

_PREFIX = "_hidden"
_HIDDEN = re.compile(rf"(?<=['.]){_PREFIX}\d+\b")


def hidden_name(position: int) -> str:
    """Its position keeps it apart from its neighbours, and tells nothing of the name."""
    return f"{_PREFIX}{position}"


def has_hidden_name(code: str) -> bool:
    """Such code cannot go into a fix."""
    return _HIDDEN.search(code) is not None

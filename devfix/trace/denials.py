"""Finds, in what a command printed, the writes that the system denied."""

import os
import re
from pathlib import Path

from devfix.trace.records import Notice

MAX_DENIALS = 20
DENIAL = re.compile(r"Permission denied|Operation not permitted", re.IGNORECASE)
_OPEN_QUOTES = "'\"`\N{LEFT SINGLE QUOTATION MARK}"
_CLOSE_QUOTES = "'\"\N{RIGHT SINGLE QUOTATION MARK}"
_PATH_FORMS = (
    re.compile(rf"(?:^|[\s:=(])[{_OPEN_QUOTES}]([^{_CLOSE_QUOTES}]+)[{_CLOSE_QUOTES}]"),
    re.compile(r"cannot (?:create|open|remove) ([^:]+): (?:Permission|Operation)"),
    re.compile(r": ([^:]+): (?:Permission|Operation)"),
    re.compile(r"^([^:\s]+): (?:Permission|Operation)[a-z ]+$"),
)


def denied_write(line: str, cwd: Path) -> Notice | None:
    """None where the line names no file, or one that the user could not have written anyway."""
    paths = next(filter(None, (form.findall(line) for form in _PATH_FORMS)), None)
    if not paths:
        return None
    path = cwd / paths[-1]
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    if not os.access(nearest, os.W_OK):
        return None
    return Notice(
        "denied-write",
        f"a write to {paths[-1]} was denied, to protect your files ({line[:200]}); --allow-writes permits it",
    )

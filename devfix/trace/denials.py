"""Finds, in what a command printed, the failures that come from protecting the user's files."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from devfix.common.redaction import Secrets
from devfix.trace.records import Notice

MAX_LINES = 200
"""How many suspect lines of one run are looked at."""

_DENIED = "Permission denied|Operation not permitted"
_MISSING = "No such file or directory|Directory nonexistent"
_EITHER = f"(?i:{_DENIED}|{_MISSING})"
_FAILURE = re.compile(f"{_DENIED}|{_MISSING}|can't cd to", re.IGNORECASE)
_OPEN_QUOTES = "'\"`\N{LEFT SINGLE QUOTATION MARK}"
_CLOSE_QUOTES = "'\"\N{RIGHT SINGLE QUOTATION MARK}"
_PATH_FORMS = (
    re.compile(rf"(?:^|[\s:=(])[{_OPEN_QUOTES}]([^{_CLOSE_QUOTES}]+)[{_CLOSE_QUOTES}]"),
    re.compile(
        rf"(?:(?:cannot|couldn't) (?:create|open|remove)(?: temporary file)?|mkdir|open) ([^:]+): {_EITHER}"
    ),
    re.compile(rf": ([^:]+): Cannot \w+: {_EITHER}"),
    re.compile(rf"(?:^|: )([^:]+): (?:{_DENIED}|{_MISSING})(?! \(publickey)"),
    re.compile(r"can't cd to (.+)"),
)


def is_suspect(line: str) -> bool:
    """Python sees the shadow folder, so a file that it misses is really missing."""
    return bool(_FAILURE.search(line)) and "[Errno 2]" not in line


def explain(line: str, cwd: Path, only_in_shadow: Callable[[Path], bool]) -> Notice | None:
    """None where a suspect line names no file, or the command would have failed anyway."""
    paths = next(filter(None, (form.findall(line) for form in _PATH_FORMS)), None)
    if not paths:
        return None
    name = paths[-1]
    places = [cwd / name, *(cwd / name).parents]
    if re.search(_DENIED, line, re.IGNORECASE):
        if not os.access(next(filter(os.path.exists, places), cwd), os.W_OK):
            return None
        cause = f"a write to {name} was denied, to protect your files"
    elif any(map(only_in_shadow, places)):
        cause = f"a command cannot reach {name}, since what the program writes is kept apart from your files"
    else:
        return None
    secrets = Secrets()
    said = f"{secrets.redact(cause)} ({secrets.shortened(line, 200)})"
    return Notice("denied-write", f"{said}; --allow-writes permits it")

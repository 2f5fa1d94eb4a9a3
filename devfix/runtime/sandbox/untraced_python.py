"""Tells when the program starts a Python that devfix cannot enter, so that the report can name it."""

import os
import re
from collections.abc import Mapping, Sequence

from devfix.trace.records import Notice
from devfix.trace.settings import ENTRY_FOLDER, SETTINGS_VARIABLE

_PYTHON = re.compile(r"python[\d.]*t?")
_SHORT_OPTIONS = re.compile(r"-([^-cmWX]*)([cmWX]?)(.*)", re.DOTALL)
_TOO_OLD = re.compile(r"python(2.*|3\.(\d|10))")


def is_python(command: str) -> bool:
    return bool(_PYTHON.fullmatch(os.path.basename(command)))


def notice(command: Sequence[str], variables: Mapping[str, str]) -> Notice | None:
    flags, program = _flags_and_program(command[1:])
    if not program:
        return None
    if isolating := sorted(set(flags) & set("IES")):
        reason = f"was started with -{isolating[0]}"
    elif SETTINGS_VARIABLE not in variables or ENTRY_FOLDER not in variables.get("PYTHONPATH", ""):
        reason = "was started without devfix's environment variables"
    elif _TOO_OLD.fullmatch(os.path.basename(command[0])):
        reason = "is older than 3.11"
    else:
        return None
    return Notice("untraced", f"{program} was not checked, since its Python {reason} and could not be traced")


def _flags_and_program(words: Sequence[str]) -> tuple[str, str]:
    """Inline code counts as a program only if it names torch: tools ask Python about itself in that way."""
    flags, rest = "", iter(words)
    for word in rest:
        if not word.startswith("-"):
            return flags, word
        if found := _SHORT_OPTIONS.fullmatch(word):
            flags += found[1]
            value = found[2] and (found[3] or next(rest, ""))
            if found[2] == "m":
                return flags, f"the module {value}"
            if found[2] == "c":
                return flags, "code given with -c" if "torch" in value else ""
    return flags, ""

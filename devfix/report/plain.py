"""Wording helpers that need no terminal library."""

import re

from devfix.findings.model import Fix
from devfix.source.patching import split_cell

# Controls, line separators, lone surrogates, and the marks that make text read in another order than it runs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line that cannot move the cursor or otherwise command a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.expandtabs(4))


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def file_label(path: str) -> str:
    file, cell = split_cell(path)
    return file if cell is None else f"{file}:cell {cell}"


def line_label(path: str, line: int) -> str:
    return f"{file_label(path)}:{line}"


def size(byte_count: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if byte_count >= scale:
            return f"{byte_count / scale:.1f} {unit}"
    return count(byte_count, "byte")


def share_not_run(fix: Fix) -> str:
    missed = len(fix.not_run)
    return "not run" if missed >= fix.places else f"{missed} of {fix.places} places not run"

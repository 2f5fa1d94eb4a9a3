"""Parses each file or cell once, for the static questions."""

import ast
import functools
import re
import warnings

from devfix.source.magics import mask_magics, written_module
from devfix.source.patching import is_cell

_STATEMENT_AT_MARGIN = re.compile(r"\n(?=def |class |@|if )")
_BEFORE_IMPORT = re.compile(r"(^|[:;])\s*(from\b[\w\s.]+)?$")


@functools.lru_cache(maxsize=512)
def parse_source(path: str, text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(mask_magics(text) if is_cell(path) else text)
    except (SyntaxError, ValueError):
        return None


def parse_until_last_import(path: str, text: str) -> ast.Module | None:
    """Most files import only at the top, so this is far quicker than to parse them whole."""
    last = len(text)
    while (last := text.rfind("import", 0, last)) > 0:
        line_start = max(text.rfind("\n", 0, last), text.rfind("\r", 0, last)) + 1
        if _BEFORE_IMPORT.search(text[line_start:last]):
            break
    cut = _STATEMENT_AT_MARGIN.search(text, max(last, 0))
    # The cut may lie in a string or in brackets.
    return (cut and parse_source.__wrapped__(path, text[: cut.end()])) or parse_source(path, text)


def shares_globals(path: str, text: str) -> bool:
    """The cells of a notebook do, but for one that writes a module."""
    return is_cell(path) and not written_module(text)

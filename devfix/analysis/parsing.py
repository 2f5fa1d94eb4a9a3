"""Parses each file or cell once, for the static questions."""

import ast
import functools
import warnings

from devfix.source.magics import mask_magics, written_module
from devfix.source.patching import is_cell


@functools.lru_cache(maxsize=512)
def parse_source(path: str, text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(mask_magics(text) if is_cell(path) else text)
    except (SyntaxError, ValueError):
        return None


def shares_globals(path: str, text: str) -> bool:
    """The cells of a notebook do, but for one that writes a module."""
    return is_cell(path) and not written_module(text)


def start_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 1), getattr(node, "col_offset", 0)


def end_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 1), getattr(node, "end_col_offset", 0)

"""Reads the source of the line that a frame is at."""

import ast
import contextlib
import functools
import linecache
from collections.abc import Iterator
from types import FrameType

from devfix.source.magics import mask_magics


def statements_around(frame: FrameType) -> list[ast.AST]:
    """Outermost first."""
    return list(_enclosing(tree_of(frame), frame.f_lineno))


def tree_of(frame: FrameType) -> ast.AST:
    return _parse("".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals)))


@functools.lru_cache(maxsize=16)
def _parse(text: str) -> ast.AST:
    for readable in (str, mask_magics):
        with contextlib.suppress(SyntaxError):
            return ast.parse(readable(text))
    return ast.Module([], [])


def _enclosing(node: ast.AST, line: int) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt):
            yield from (
                _enclosing(child, line) if isinstance(child, ast.ExceptHandler | ast.match_case) else ()
            )
        elif spans([child], line):
            yield child
            yield from _enclosing(child, line)


def spans(body: list[ast.stmt], line: int) -> bool:
    return body[0].lineno <= line <= (body[-1].end_lineno or line)

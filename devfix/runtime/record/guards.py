"""Finds the `try` in the project's own code that may expect an error."""

import ast
import contextlib
import functools
import linecache
from collections.abc import Iterator
from types import FrameType

from devfix.magics import mask_magics

_CATCH_ALL = {"BaseException", "Exception"}
_CATCHING_CONTEXTS = {"raises", "assertRaises", "assertRaisesRegex", "suppress"}


def is_guarded(frame: FrameType, error_name: str) -> bool:
    tree = _parse("".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals)))
    caught: set[str] = set()
    in_loop = False
    for node in _enclosing(tree, frame.f_lineno):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            caught.clear()
        elif isinstance(node, ast.For | ast.While):
            in_loop = True
        elif isinstance(node, ast.Try | ast.TryStar) and _spans(node.body, frame.f_lineno):
            for handler in () if in_loop and _is_training_step(node.body) else node.handlers:
                caught |= _names(handler.type) if handler.type else _CATCH_ALL
        elif isinstance(node, ast.With) and _spans(node.body, frame.f_lineno):
            for item in node.items:
                if (names := _names(item.context_expr)) & _CATCHING_CONTEXTS:
                    caught |= names
    # A name that is not an exception's is a variable, which may hold any.
    unknown = {name for name in caught if name.isupper()}
    return bool(caught & (_CATCH_ALL | {error_name}) or unknown)


def _is_training_step(body: list[ast.stmt]) -> bool:
    """A loop that skips failed steps expects to run out of memory now and then, not to fail every time."""
    return {"backward", "step"} <= {name for statement in body for name in _names(statement)}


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
        elif _spans([child], line):
            yield child
            yield from _enclosing(child, line)


def _spans(body: list[ast.stmt], line: int) -> bool:
    return body[0].lineno <= line <= (body[-1].end_lineno or line)


def _names(node: ast.AST) -> set[str]:
    parts = list(ast.walk(node))
    return {part.id for part in parts if isinstance(part, ast.Name)} | {
        part.attr for part in parts if isinstance(part, ast.Attribute)
    }

"""Finds the handler in the project's own code that would catch an error. A run tells what it is there for."""

import ast
import time
from collections import Counter
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

from devfix.runtime.project import Project
from devfix.runtime.record.source import spans, statements_around, tree_of
from devfix.runtime.record.stack import all_frames, local_variables

_DEMANDING = ("raises", "assertRaises", "assertRaisesRegex")
_STUCK_SECONDS = 5.0
_STUCK_CATCHES = 4


class Guard(NamedTuple):
    name: str
    """The same in a patched program. Empty for a test that demands the error, and would fail if healed."""


class Retries:
    """Notices a loop that tries the same step for ever, and so would never let its run be judged."""

    def __init__(self) -> None:
        self._since: dict[str, tuple[int, float]] = {}
        self._catches: Counter[str] = Counter()

    def is_stuck(self, guard: str, places: int) -> bool:
        """For each error that it catches. `places` is how many have run, to which a fallback would add."""
        at_first, started = self._since.setdefault(guard, (places, time.monotonic()))
        self._catches[guard] += 1
        is_long = self._catches[guard] >= _STUCK_CATCHES and time.monotonic() - started > _STUCK_SECONDS
        return is_long and places == at_first


def guard_against(kind: type[BaseException], project: Project) -> Guard | None:
    """The innermost one around the running line."""
    for frame in all_frames():
        code = frame.f_code
        # With no such table it has no `try` and no `with`, and a long file is slow to parse.
        if not (code.co_exceptiontable and (path := project.path_of(code.co_filename))):
            continue
        for node in reversed(statements_around(frame)):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                break
            if not (isinstance(node, ast.Try | ast.TryStar | ast.With) and spans(node.body, frame.f_lineno)):
                continue
            if any(_covers(frame, each, kind) for each in _given_to(node, _DEMANDING)):
                return Guard("")
            if any(_covers(frame, each, kind) for each in _caught_by(node)):
                statements = (each for each in ast.walk(tree_of(frame)) if isinstance(each, ast.stmt))
                handlers = (each for each in statements if any(_caught_by(each)))
                return Guard(f"{path}:try {sum(each.lineno <= node.lineno for each in handlers)}")
    return None


def _caught_by(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.Try | ast.TryStar):
        yield from (each.type or ast.Name("BaseException") for each in node.handlers)
    yield from _given_to(node, ("suppress",))


def _given_to(node: ast.AST, contexts: tuple[str, ...]) -> Iterator[ast.expr]:
    for item in node.items if isinstance(node, ast.With) else ():
        match item.context_expr:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), given) if name in contexts:
                yield from given


def _covers(frame: FrameType, classes: ast.expr, kind: type[BaseException]) -> bool:
    """What cannot be looked up without a call may be any class."""
    if any(isinstance(each, ast.Call) for each in ast.walk(classes)):
        return True
    try:
        found = eval(ast.unparse(classes), frame.f_globals, local_variables(frame))
    except Exception:
        return True
    return isinstance(found, type | tuple) and issubclass(kind, found)

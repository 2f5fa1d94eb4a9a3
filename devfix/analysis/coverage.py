"""Answers whether code ran.

A trace has the lines on which a statement began. It lacks them for a file that an earlier release traced,
or that was not compiled with probes. There a statement has run if torch was called in it, or later in its
block.
"""

import ast
import itertools
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from devfix.analysis.parsing import end_of, start_of
from devfix.analysis.scopes import block_of
from devfix.analysis.tensor_code import FUNCTIONS, always_evaluated
from devfix.trace.model import Trace
from devfix.trace.records import (
    Crash,
    Gradients,
    Mismatch,
    Placement,
    Reached,
    SourceFile,
    Span,
    Unwatched,
    Visit,
)

_Position = tuple[int, int]
_BRANCHING = (ast.If, ast.For, ast.While, ast.ExceptHandler, ast.match_case, *FUNCTIONS)


class Coverage:
    """For several runs, give it one `Trace` of all their records."""

    def __init__(self, trace: Trace) -> None:
        calls = set(_torch_calls(trace))
        self._lines = _by_path((path, line, 0) for path, line in trace.lines)
        self._calls = _by_path((each.path, each.line, each.column) for each in calls)
        self._call_ends = {(each.path, each.end_line, each.end_column) for each in calls}
        self._files = {each.path for each in trace.all(SourceFile)}
        self._unwatched = _by_path((each.span.path, each.span.line, 0) for each in trace.all(Unwatched))

    def began(self, path: str, statement: ast.stmt, parent: ast.AST) -> bool:
        block = block_of(statement, parent)
        index = block.index(statement)
        before = block[index - 1] if index else parent
        # Only the first statement on a line is recorded: `if a: b` says nothing of `b`.
        shares_line = isinstance(before, ast.stmt) and before.lineno == statement.lineno
        if path not in self._lines or shares_line:
            return _has(self._calls, path, start_of(statement), end_of(block[-1]))
        return _has(self._lines, path, (statement.lineno, 0), end_of(statement)) or self.called_torch(
            path, statement
        )

    def evaluated(self, path: str, ancestors: Iterable[ast.AST]) -> bool:
        """`ancestors` are a node, then each node around it. False where its statement may have skipped it."""
        for node, parent in itertools.pairwise(ancestors):
            if isinstance(node, ast.stmt):
                return self.began(path, node, parent)
            if isinstance(node, ast.Call) and (path, *end_of(node)) in self._call_ends:
                return True
            if isinstance(parent, ast.expr | ast.Assert) and node not in always_evaluated(parent):
                return False
        return False

    def is_off_path(self, path: str, ancestors: Iterable[ast.AST]) -> bool:
        """Whether the node's branch, function or file was never entered, or it is in `a if b else c`."""
        for node, parent in itertools.pairwise(ancestors):
            if isinstance(parent, ast.IfExp) and node is not parent.test:
                return True
            if isinstance(node, ast.stmt) and isinstance(parent, _BRANCHING):
                block = block_of(node, parent)
                return not any(self.began(path, each, parent) for each in block[:2])  # Past a docstring.
        return path not in self._lines and path not in self._files

    def called_torch(self, path: str, node: ast.AST) -> bool:
        """On one of the node's lines."""
        return _has(self._calls, path, (start_of(node)[0], 0), (end_of(node)[0] + 1, 0))

    def has_torch_calls(self, path: str) -> bool:
        return path in self._calls

    def may_run_unwatched(self, path: str, function: ast.stmt) -> bool:
        return _has(self._unwatched, path, (function.lineno, 0), end_of(function))


def _torch_calls(trace: Trace) -> Iterator[Span]:
    for record in trace:
        if isinstance(record, Visit | Reached | Gradients):
            yield record.span
        elif isinstance(record, Placement | Mismatch | Crash):
            yield from (each.span for each in record.frames)


def _by_path(places: Iterable[tuple[str, int, int]]) -> dict[str, list[_Position]]:
    found = defaultdict(list)
    for path, line, column in sorted(places):
        found[path].append((line, column))
    return dict(found)


def _has(positions: Mapping[str, list[_Position]], path: str, start: _Position, end: _Position) -> bool:
    own = positions.get(path, [])
    index = bisect_left(own, start)
    return index < len(own) and own[index] < end

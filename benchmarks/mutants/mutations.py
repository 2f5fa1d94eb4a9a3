"""Finds each `device=` and `.to(device)` in a file, and removes one."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate


@dataclass(frozen=True)
class Mutation:
    """Deletes the bytes `start:end` of a file."""

    path: str
    line: int
    """Where the call starts."""
    start: int
    end: int
    statement_start: int
    statement_end: int
    """Before the deletion. Of a compound statement, only the header counts."""

    @property
    def name(self) -> str:
        return f"{self.path}:{self.line}@{self.start}"

    def apply(self, source: bytes) -> bytes:
        return source[: self.start] + source[self.end :]

    def show(self, source: bytes) -> str:
        """The statement on one line, with what is removed between `[-` and `-]`."""
        before, after = source[self.statement_start : self.start], source[self.end : self.statement_end]
        marked = b"%s[-%s-]%s" % (before, source[self.start : self.end], after)
        return " ".join(marked.decode().split())

    def touches_statement(self, start: int, end: int) -> bool:
        """For a range of bytes in the mutated file."""
        return start <= self.statement_end - (self.end - self.start) and end >= self.statement_start


def mutations_in(path: str, source: bytes) -> Iterator[Mutation]:
    line_starts = [0, *accumulate(map(len, source.splitlines(keepends=True)))]

    def span(node: ast.AST) -> tuple[int, int]:
        start = line_starts[node.lineno - 1] + node.col_offset
        return start, line_starts[node.end_lineno - 1] + node.end_col_offset

    for statement, call in _calls(ast.parse(source), None):
        argument = _device_argument(call)
        if argument is None:
            continue
        start, end = span(argument)
        others = [each for each in (*call.args, *call.keywords) if each is not argument]
        if _is_to(call) and all(getattr(each, "arg", "") == "non_blocking" for each in others):
            start, end = source.rindex(b".", 0, span(call.func)[1]), span(call)[1]
        elif comma := re.compile(rb"\s*,\s*").match(source, end):
            end = comma.end()
            if source[end : end + 1] == b")":
                start, end = len(source[:start].rstrip()), len(source[:end].rstrip())
        elif others:
            start = source.rindex(b",", 0, start)
        first, last = span(statement)
        if isinstance(getattr(statement, "body", None), list):
            last = len(source[: span(statement.body[0])[0]].rstrip())
        if first <= start and end <= last:
            yield Mutation(path, call.lineno, start, end, first, last)


def _calls(node: ast.AST, statement: ast.stmt | None) -> Iterator[tuple[ast.stmt, ast.Call]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Call):
            yield statement, child
        # Before Python 3.12, positions inside an f-string are unreliable.
        if not isinstance(child, ast.JoinedStr):
            yield from _calls(child, child if isinstance(child, ast.stmt) else statement)


def _device_argument(call: ast.Call) -> ast.AST | None:
    for keyword in call.keywords:
        if keyword.arg == "device":
            return keyword
    if _is_to(call) and call.args and ast.unparse(call.args[0]).endswith("device"):
        return call.args[0]
    return None


def _is_to(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Attribute) and call.func.attr == "to"

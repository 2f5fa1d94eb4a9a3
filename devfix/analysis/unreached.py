"""Lists the tensor code that never ran, so that a clean report claims no more than was seen."""

import ast
from collections.abc import Iterator, Mapping

from devfix.analysis.coverage import Coverage
from devfix.analysis.tensor_code import FUNCTIONS, TensorCode, tensor_code_in
from devfix.findings.model import Location
from devfix.source.patching import split_lines
from devfix.source.text import Source
from devfix.trace.model import Trace


def never_ran(trace: Trace, sources: Mapping[str, Source]) -> tuple[Location, ...]:
    coverage, found = Coverage(trace), []
    for path, tree, code in tensor_code_in(sources):
        lines = split_lines(sources[path].text)
        for first, last in _missed(coverage, code, path, tree):
            end_line = last.end_lineno or last.lineno
            column = _characters(lines[first.lineno - 1], first.col_offset)
            end_column = _characters(lines[end_line - 1], last.end_col_offset or 0)
            found.append(Location(path, first.lineno, column, end_line, end_column))
    return tuple(sorted(found, key=lambda each: (each.path, each.line, each.column)))


def _missed(
    coverage: Coverage, code: TensorCode, path: str, parent: ast.AST
) -> Iterator[tuple[ast.stmt, ast.stmt]]:
    """The first and last statement of each range inside `parent`. A function is a range of its own."""
    for clause in (*getattr(parent, "handlers", ()), *getattr(parent, "cases", ())):
        yield from _missed(coverage, code, path, clause)
    for block in (getattr(parent, name, ()) for name in ("body", "orelse", "finalbody")):
        ranges: list[tuple[ast.stmt, ast.stmt]] = []
        is_open = False
        for statement in block:
            if is_function := isinstance(statement, FUNCTIONS):
                ran = any(coverage.began(path, each, statement) for each in statement.body)
                if not ran and coverage.may_run_unwatched(path, statement):
                    is_open = False
                    continue
            else:
                ran = coverage.began(path, statement, parent)
            if not ran and code.calls_torch(statement):
                ranges.append((ranges.pop()[0] if is_open else statement, statement))
                is_open = not is_function
            elif (inner := list(_missed(coverage, code, path, statement))) or ran:
                ranges += inner
                is_open = False
        yield from ranges


def _characters(line: str, utf8_bytes: int) -> int:
    return len(line.encode()[:utf8_bytes].decode(errors="ignore"))

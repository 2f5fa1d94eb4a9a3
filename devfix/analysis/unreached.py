"""Lists the tensor code that never ran, so that a clean report claims no more than was seen.

A trace holds only the lines where torch was called. So a statement is listed only if running it would
surely have called torch, and code that merely may, such as `helper(x)` or NumPy's `x.sum()`, is not.
"""

import ast
import functools
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from devfix.analysis.out_of_sight import out_of_sight
from devfix.analysis.parsing import parse_source
from devfix.analysis.tensor_code import FUNCTIONS, TensorCode, Vocabulary, qualified
from devfix.findings.model import Location
from devfix.source.text import Source
from devfix.trace.model import Trace
from devfix.trace.records import Crash, Gradients, Mismatch, Placement, Reached, Visit

_LEAVING = ast.Return | ast.Raise | ast.Break | ast.Continue | ast.Yield | ast.YieldFrom
_CATCHES = re.compile(r"suppress|[rR]aises")
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


def never_ran(trace: Trace, sources: Mapping[str, Source]) -> tuple[Location, ...]:
    trees = {path: tree for path in sorted(sources) if (tree := parse_source(path, sources[path].text))}
    vocabulary, seen, failed = Vocabulary(trees), lines_seen(trace), _lines_failed(trace)
    searches = {
        path: _Search(
            sorted(seen[path]), TensorCode(vocabulary, path), None if trace.stopped else failed[path]
        )
        for path in trees
    }
    homes = {node: path for path, tree in trees.items() for node in searches[path].may_have_run(tree)}
    hidden = out_of_sight(homes, lambda function: searches[homes[function]].ran(function))
    found = []
    for path, tree in trees.items():
        lines = _LINE_BREAK.split(sources[path].text)
        for first, last in searches[path].missed(tree.body, hidden):
            end_line = last.end_lineno or last.lineno
            column = _characters(lines[first.lineno - 1], first.col_offset)
            end_column = _characters(lines[end_line - 1], last.end_col_offset or 0)
            found.append(Location(path, first.lineno, column, end_line, end_column))
    return tuple(found)


def tensor_statements(sources: Mapping[str, Source]) -> set[tuple[str, int]]:
    """The path and first line of each statement that cannot but call torch."""
    trees = {path: tree for path in sorted(sources) if (tree := parse_source(path, sources[path].text))}
    vocabulary = Vocabulary(trees)
    return {
        (path, node.lineno)
        for path, tree in trees.items()
        for code in [TensorCode(vocabulary, path)]
        for node in ast.walk(tree)
        if isinstance(node, ast.stmt)
        and not isinstance(node, (*FUNCTIONS, ast.With))
        and code.calls_torch(node)
    }


class _Search:
    def __init__(self, seen: list[int], code: TensorCode, failed: Collection[int] | None) -> None:
        """`failed` are the lines that raised an error. None if the run may have ended anywhere."""
        self._seen, self._code, self._failed = seen, code, failed
        self._calls_torch = functools.cache(code.calls_torch)

    def missed(
        self, block: list[ast.stmt], hidden: Collection[ast.stmt], may_raise: bool = False
    ) -> list[tuple[ast.stmt, ast.stmt]]:
        """The first and last statement of each stretch that never ran."""
        stretches: list[tuple[ast.stmt, ast.stmt]] = []
        is_open = follows_on = False
        last_seen = max((each.lineno for each in block if self._ran_here(each)), default=0)
        for statement in block:
            is_function = isinstance(statement, FUNCTIONS)
            ran = self.ran(statement)
            if not (ran or is_function):
                # What stands between two lines that ran has run too, whether or not it met a tensor.
                ran = statement.lineno < last_seen or (follows_on and not self._code.names_torch(statement))
                if may_raise and not ran and self._calls_torch(statement):
                    ran, may_raise = True, False  # A call that fails leaves no mark.
            if statement in hidden:
                is_open = False
            elif not ran and self._calls_torch(statement):
                stretches.append((stretches.pop()[0] if is_open else statement, statement))
                is_open = not is_function
            elif inner := [
                stretch
                for each, is_tried in _blocks(statement)
                for stretch in self.missed(each, hidden, is_tried)
            ]:
                stretches += inner
                is_open = False
            elif ran:
                is_open = False
            if not is_function:
                may_raise &= not self._has_failed(statement)
                is_at_the_front = statement.lineno >= last_seen and (
                    self._ran_here(statement) or (follows_on and ran)
                )
                follows_on = is_at_the_front and self._goes_on(statement)
        return stretches

    def may_have_run(self, node: ast.AST) -> Iterator[ast.AST]:
        """Every node, but for the calls in a function that was surely never called."""
        pending = [(node, False)]
        while pending:
            node, is_dead = pending.pop()
            is_dead |= isinstance(node, FUNCTIONS) and not self.ran(node) and self._calls_torch(node)
            if not (is_dead and isinstance(node, ast.Call)):
                yield node
            pending += [(child, is_dead) for child in ast.iter_child_nodes(node)]

    def ran(self, statement: ast.stmt) -> bool:
        index = bisect_left(self._seen, statement.lineno)
        return index < len(self._seen) and self._seen[index] <= (statement.end_lineno or 0)

    def _ran_here(self, statement: ast.stmt) -> bool:
        """As against a definition, whose lines run when it is called."""
        return not isinstance(statement, (*FUNCTIONS, ast.ClassDef)) and self.ran(statement)

    def _has_failed(self, statement: ast.stmt) -> bool:
        return any(statement.lineno <= line <= (statement.end_lineno or 0) for line in self._failed or ())

    def _goes_on(self, statement: ast.stmt) -> bool:
        """Whether the statement after it is sure to have come next."""
        if self._failed is None or self._has_failed(statement):
            return False
        return not any(
            isinstance(each, _LEAVING)
            or (isinstance(each, ast.Call) and qualified(each.func, {}).endswith(("exit", "quit")))
            for each in ast.walk(statement)
        )


def _blocks(statement: ast.stmt) -> Iterator[tuple[list[ast.stmt], bool]]:
    """Each with whether an error in it may be caught."""
    managers = (ast.unparse(each.context_expr) for each in getattr(statement, "items", ()))
    yield (
        getattr(statement, "body", []),
        bool(getattr(statement, "handlers", ())) or any(map(_CATCHES.search, managers)),
    )
    for clause in [*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]:
        yield clause.body, False
    yield getattr(statement, "orelse", []), False
    yield getattr(statement, "finalbody", []), False


def lines_seen(trace: Trace) -> defaultdict[str, set[int]]:
    seen = defaultdict(set)
    for record in trace:
        if isinstance(record, Visit | Reached | Gradients):
            seen[record.span.path].add(record.span.line)
        elif isinstance(record, Placement | Mismatch | Crash):
            for frame in record.frames:
                seen[frame.span.path].add(frame.span.line)
    return seen


def _lines_failed(trace: Trace) -> defaultdict[str, set[int]]:
    failed = defaultdict(set)
    for record in trace:
        if isinstance(record, Crash) or (isinstance(record, Mismatch) and record.action != "healed"):
            for frame in record.frames:
                failed[frame.span.path].add(frame.span.line)
    return failed


def _characters(line: str, utf8_bytes: int) -> int:
    return len(line.encode()[:utf8_bytes].decode(errors="ignore"))

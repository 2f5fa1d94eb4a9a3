"""Whether a place surely ran. A trace has only the lines that called torch, and many places do not."""

import ast
import itertools
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from devfix.analysis.calls import callees
from devfix.analysis.code import end_of, last_name, start_of
from devfix.analysis.cuda.api import LEGACY_TYPE
from devfix.analysis.cuda.literals import is_device_argument
from devfix.analysis.programs import Project
from devfix.analysis.variables import statement_of
from devfix.trace.model import Trace
from devfix.trace.records import Crash, Gradients, Mismatch, Placement, Reached, SourceFile, Span, Visit

_MAY_BE_SKIPPED = (
    ast.IfExp | ast.BoolOp | ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
)
_LEAVES = ast.Return | ast.Raise | ast.Break | ast.Continue | ast.Yield
_EXITS = frozenset({"exit", "_exit", "quit", "error", "abort", "execv", "execvp", "execve", "execl"})


class Coverage:
    def __init__(self, project: Project, trace: Trace) -> None:
        self._project, self._code, self._trace = project, project.code, trace
        starts = defaultdict(set)
        for span in _spans(trace):
            starts[span.path].add((span.line, span.column))
        self._starts = {path: sorted(found) for path, found in starts.items()}
        spans = [each.span for each in trace if isinstance(each, Visit | Reached)]
        spans += [frame.span for each in trace.placements.values() for frame in each.frames[:1]]
        self._calls = {(each.path, each.end_line, each.end_column) for each in spans}
        self._files = {each.path for each in trace.all(SourceFile)}

    def ran(self, node: ast.AST) -> bool:
        code = self._code
        path, statement = code.path_of(node), statement_of(code, node)
        for around in code.ancestors(node):
            if isinstance(around, ast.Call) and (path, *end_of(around)) in self._calls:
                return True
            if isinstance(around, _MAY_BE_SKIPPED):
                return False
            if around is statement:
                break
        if self._is_traced(node):
            return False
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            return self._saw(statement, statement)
        return self._reached(statement)

    def may_have_run(self, statement: ast.stmt) -> bool:
        """False for a function that never called torch, in which nothing surely `ran`."""
        if not isinstance(statement, ast.FunctionDef):
            return True
        return self._saw([*statement.decorator_list, statement][0], statement)

    def _is_traced(self, node: ast.AST) -> bool:
        """Whether it is, or is given to, a call that a trace would have if it had run."""
        project, parent = self._project, self._code.parent(node)
        return (
            (isinstance(node, ast.Call) and last_name(node) in ("cuda", "pin_memory", "load"))
            or is_device_argument(project, node)
            or LEGACY_TYPE.fullmatch(project.called(parent)) is not None
            or (isinstance(parent, ast.Call) and last_name(parent) == "type")
        )

    def _reached(self, statement: ast.AST) -> bool:
        """The rest of its block ran, or the start did and nothing could have left it."""
        owner = self._code.parent(statement)
        blocks = (getattr(owner, name, []) for name in ("body", "orelse", "finalbody"))
        block = next((each for each in blocks if statement in each), None)
        if block is None:
            return False
        if self._saw(statement, block[-1]):
            return True
        earlier = block[: block.index(statement)]
        unsure = [
            each
            for each, following in itertools.pairwise([*earlier, statement])
            if not isinstance(each, ast.FunctionDef | ast.ClassDef) and not self._saw(following, statement)
        ]
        may_leave = any(
            isinstance(part, _LEAVES) or self._may_exit(part) for each in unsure for part in ast.walk(each)
        )
        is_imported = isinstance(owner, ast.Module) and self._code.path_of(owner) in self._files
        is_tried = any(isinstance(each, ast.Try) for each in self._code.ancestors(statement))
        return (
            self._trace.succeeded
            and not may_leave
            and not is_tried
            and (is_imported or self._saw(block[0], statement))
        )

    def _may_exit(self, node: ast.AST) -> bool:
        """Also through the project's functions, whose exceptions a caller may catch."""
        pending, searched = [node], set[ast.AST]()
        while pending:
            part = pending.pop()
            if isinstance(part, ast.Raise) or (isinstance(part, ast.Call) and last_name(part) in _EXITS):
                return True
            fresh = set(callees(self._code, part)) - searched if isinstance(part, ast.Call) else set()
            searched |= fresh
            pending += [each for function in fresh for each in ast.walk(function)]
        return False

    def _saw(self, first: ast.AST, last: ast.AST) -> bool:
        """By columns too, since a test and its branch may share a line."""
        starts = self._starts.get(self._code.path_of(first), [])
        index = bisect_left(starts, start_of(first))
        return index < len(starts) and starts[index] < end_of(last)


def _spans(trace: Trace) -> Iterator[Span]:
    for record in trace:
        if isinstance(record, Visit | Reached | Gradients):
            yield record.span
        elif isinstance(record, Placement | Mismatch | Crash):
            yield from (each.span for each in record.frames)

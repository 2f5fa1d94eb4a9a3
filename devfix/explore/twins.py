"""Finds the same faulty code elsewhere in the project, where no run has reached it."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from devfix.analysis.coverage import Coverage
from devfix.analysis.imports import aliases_in
from devfix.analysis.parsing import end_of, parse_source, start_of
from devfix.analysis.tensor_code import FUNCTIONS
from devfix.analysis.workspace import Workspace
from devfix.findings.model import Finding, Location, Report, edits_of
from devfix.source.listing import read_untraced
from devfix.source.patching import split_lines
from devfix.source.suites import is_test_code
from devfix.trace.model import Trace

_MOST = 20
_MOVES = ("to", "cuda", "cpu", "type_as")
_ASKS_FOR_GPU = re.compile(r"(?i)cuda|gpu")


class _Statement:
    def __init__(self, path: str, text: str, node: ast.stmt, around: tuple[ast.AST, ...]) -> None:
        """`around` is innermost first."""
        self.path, self.node, self.around, self._text = path, node, around, text

    @cached_property
    def shape(self) -> str:
        """What it does, whatever its variables are called and its numbers are."""
        called = {each.func for each in ast.walk(self.node) if isinstance(each, ast.Call)}
        imports, parts = aliases_in(self.path, self._text), []
        for each in ast.walk(self.node):
            match each:
                case ast.Name(name):
                    parts.append(imports.get(name) or (name if each in called else "_"))
                case ast.Attribute(_, name) | ast.keyword(name) | ast.Constant(str(name)):
                    parts.append(f".{name}")
                case _:
                    parts.append(type(each).__name__)
        return " ".join(parts)

    @cached_property
    def scope(self) -> ast.AST:
        """The class, or else the function or file."""
        classes = (each for each in self.around if isinstance(each, ast.ClassDef))
        return next(classes, next(each for each in self.around if isinstance(each, (*FUNCTIONS, ast.Module))))

    @cached_property
    def care(self) -> tuple[int, bool]:
        """How often its scope moves what it assigns, and whether it runs only after a test for a GPU."""
        targets = set(map(ast.unparse, getattr(self.node, "targets", ())))
        methods = (each for each in ast.walk(self.scope) if isinstance(each, ast.Attribute))
        moves = sum(each.attr in _MOVES and ast.unparse(each.value) in targets for each in methods)
        tests = (each.test for each in self.around if isinstance(each, ast.If))
        return moves, any(_ASKS_FOR_GPU.search(ast.unparse(each)) for each in tests)

    @property
    def location(self) -> Location:
        lines = split_lines(self._text)
        (line, column), (end_line, end_column) = (
            (number, len(lines[number - 1].encode()[:offset].decode(errors="ignore")))
            for number, offset in (start_of(self.node), end_of(self.node))
        )
        return Location(self.path, line, column, end_line, end_column)


def with_twins(report: Report, workspace: Workspace, root: Path, seen: Trace) -> Report:
    """`seen` has the records of every run."""
    # `--portable` has searched the whole project itself.
    wanted = [
        each for each in report.findings if each.severity != "note" and not (each.fix and each.fix.places)
    ]
    if not wanted:
        return report
    sources = read_untraced(root, workspace.sources).sources | dict(workspace.sources)
    texts = {
        path: source.text
        for path, source in sorted(sources.items())
        if path in workspace.sources or not is_test_code(path, source.text)
        if not workspace.is_excluded(path)
    }
    known = workspace.lines_of(edits_of(each.fix for each in report.findings if each.fix))
    known |= {(step.location.path, step.location.line) for each in report.findings for step in each.steps}
    search = _Search(texts, Coverage(seen), workspace)

    def twins_of(finding: Finding) -> tuple[Location, ...]:
        found = dict.fromkeys(each.location for each in search.twins_of(finding)) if finding in wanted else ()
        return tuple(each for each in found if (each.path, each.line) not in known)[:_MOST]

    return replace(report, findings=tuple(replace(each, twins=twins_of(each)) for each in report.findings))


class _Search:
    def __init__(self, texts: Mapping[str, str], coverage: Coverage, workspace: Workspace) -> None:
        self._texts, self._coverage, self._workspace = texts, coverage, workspace
        self._statements: dict[str, list[_Statement]] = {}

    def twins_of(self, finding: Finding) -> Iterator[_Statement]:
        cause, use = (
            self._at(finding.location),
            self._at(finding.steps[-1].location) if finding.steps else None,
        )
        if cause is None:
            return
        use = use or cause
        for copy in self._copies(cause):
            # A line such as `torch.zeros(n)` is at fault only with a use like the one that failed.
            uses = (
                [copy]
                if use is cause
                else self._copies(use, copy.path if use.path == cause.path else use.path)
            )
            if use is not cause and use.scope is cause.scope:
                uses = [each for each in uses if each.scope is copy.scope]
            is_unseen = not self._ran(copy) or not any(map(self._ran, uses))
            if copy is not cause and uses and is_unseen and copy.care == cause.care:
                yield copy
        edited = self._workspace.lines_of(finding.fix.edits) if finding.fix else set()
        if use is not cause and (use.path, use.node.lineno) in edited:
            # A fix at one use does nothing for the next.
            same = (each for each in self._copies(use, use.path) if ast.dump(each.node) == ast.dump(use.node))
            yield from (each for each in same if each.scope is use.scope and not self._ran(each))

    def _ran(self, statement: _Statement) -> bool:
        return self._coverage.began(statement.path, statement.node, statement.around[0])

    def _at(self, place: Location) -> _Statement | None:
        within = (
            each for each in self._in(place.path) if each.node.lineno <= place.line <= end_of(each.node)[0]
        )
        return next(within, None)

    def _copies(self, statement: _Statement, only_in: str = "") -> list[_Statement]:
        words = {each.attr for each in ast.walk(statement.node) if isinstance(each, ast.Attribute)}
        paths = (
            [only_in] if only_in else [p for p, text in self._texts.items() if all(w in text for w in words)]
        )
        alike = (each for path in paths for each in self._in(path) if type(each.node) is type(statement.node))
        return [each for each in alike if each.shape == statement.shape]

    def _in(self, path: str) -> list[_Statement]:
        """The simple ones."""

        def walk(around: tuple[ast.AST, ...]) -> Iterator[_Statement]:
            for node in ast.iter_child_nodes(around[0]):
                if hasattr(node, "cases") or (hasattr(node, "body") and not isinstance(node, ast.expr)):
                    yield from walk((node, *around))
                elif isinstance(node, ast.stmt):
                    yield _Statement(path, self._texts[path], node, around)

        if path not in self._statements:
            tree = parse_source(path, self._texts[path]) if path in self._texts else None
            self._statements[path] = list(walk((tree,))) if tree else []
        return self._statements[path]

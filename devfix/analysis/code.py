"""The project's code, whether or not it ran, indexed by name.

It is parsed with `ast`, which is many times faster than libcst, and only where a file mentions the name.
"""

import ast
import itertools
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeVar, cast

import libcst as cst

from devfix.analysis.coverage import Coverage
from devfix.analysis.imports import Import, aliases_in
from devfix.analysis.parsing import end_of as end_of
from devfix.analysis.parsing import parse_source
from devfix.analysis.parsing import start_of as start_of
from devfix.analysis.scopes import place_at
from devfix.analysis.unknown import Unknown
from devfix.analysis.workspace import Site, Workspace
from devfix.findings.model import Location
from devfix.trace.model import Trace
from devfix.trace.records import Mismatch, Span, Visit

N = TypeVar("N", bound=ast.AST)
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_NAMED = ast.Name | ast.Attribute | ast.Call | ast.arg | ast.keyword | ast.alias | _DEFINITIONS
_LEAVES = ast.Name | ast.Constant | ast.expr_context
_SPELLINGS: dict[type[ast.AST], str] = {
    ast.ClassDef: r"class[\s\\]+{}\b",
    ast.FunctionDef: r"def[\s\\]+{}\b",
    ast.Attribute: r"\.[\s\\]*{}\b",
    ast.Call: r"{}[\s\\)]*\(",
    ast.keyword: r"{}\s*=",
    ast.Constant: r"{}['\"]",
}
"""A file whose text has no such thing need not be parsed."""
MAX_FILES_PER_NAME = 10
_TOP_LEVEL = re.compile(r"^(?:def|class) +(\w+)", re.MULTILINE)


class Code:
    def __init__(
        self, workspace: Workspace, trace: Trace, files: Collection[str], *, is_thorough: bool = False
    ) -> None:
        """Names are looked for in `files` alone, and in all of them only if it `is_thorough`."""
        self._most_files = None if is_thorough else MAX_FILES_PER_NAME
        self._workspace, self._trace, self._files = workspace, trace, sorted(files)
        self._trees: dict[str, ast.Module | None] = {}
        self._found: dict[object, Sequence[ast.AST]] = {}
        self._paths: dict[ast.AST, str] = {}
        self._parents: dict[ast.AST, ast.AST] = {}
        self._named: dict[str, dict[str, list[ast.AST]]] = {}
        self._by_line: dict[tuple[str, str], list[tuple[int, int]]] = {}

    def named(self, name: str, kind: type[N], within: ast.AST | None = None) -> list[N]:
        """The variables, attributes, calls, keywords, imports or definitions that bear `name`.

        Unless it is `within` a node, this may miss some. To show that there is no other, use `all_named`.
        """
        key = name, kind, within
        if key not in self._found:
            paths = [self.path_of(within)] if within else self._files_with(name, kind)
            found = (node for path in paths if self.tree(path) for node in self._near(path, name, within))
            self._found[key] = [
                each
                for each in found
                if isinstance(each, kind) and (not within or self.contains(within, each))
            ]
        return cast(list[N], self._found[key])

    def all_named(self, name: str, kind: type[N]) -> list[N] | Unknown:
        """As `named`, but Unknown if a limit was reached, or other code of the project may have the name."""
        return self._unknown_about(name) or self.named(name, kind)

    def _unknown_about(self, name: str) -> Unknown | None:
        for index, path in enumerate(self._mentioning(name)):
            if index == self._most_files:
                return Unknown(path, f"`{name}` is looked for in only {index} files")
            if self.tree(path) is None:
                return Unknown(path, "it cannot be parsed")
        return self._unknown_beyond

    @cached_property
    def _unknown_beyond(self) -> Unknown | None:
        return self._workspace.unknown_beyond(frozenset(self._files))

    def strings(self, text: str) -> list[ast.Constant]:
        """The literals that spell `text`, such as the keys of a dict."""
        key = text, ast.Constant
        if key not in self._found:
            word = max(re.findall(r"\w+", text), key=len, default="")
            paths = self._files_with(word, ast.Constant if word == text else ast.AST)
            nodes = (node for path in paths if (tree := self.tree(path)) for node in ast.walk(tree))
            self._found[key] = [
                each for each in nodes if isinstance(each, ast.Constant) and each.value == text
            ]
        return cast(list[ast.Constant], self._found[key])

    def nodes(self) -> Iterator[ast.AST]:
        """Those of the traced files, and of the files whose functions and classes these may lead to."""
        workspace = self._workspace
        used = [path for path in self._files if path in workspace.sources]
        others = {
            path: set(_TOP_LEVEL.findall(workspace.text_of(path))) for path in self._files if path not in used
        }
        for path in used:
            for other in [each for each, names in others.items() if names & workspace.words_in(path)]:
                used.append(other)
                del others[other]
            if tree := self.tree(path):
                yield from ast.walk(tree)

    def _near(self, path: str, name: str, within: ast.AST | None) -> list[ast.AST]:
        """Those that bear the name on the lines of `within`. A long file may have it in every function."""
        nodes = self._named[path].get(name, [])
        if not isinstance(within, ast.stmt):
            return nodes
        if (path, name) not in self._by_line:
            self._by_line[path, name] = sorted((start_of(each)[0], index) for index, each in enumerate(nodes))
        rows = self._by_line[path, name]
        first = min(start_of(each)[0] for each in (within, *getattr(within, "decorator_list", ())))
        near = rows[bisect_left(rows, (first, 0)) : bisect_left(rows, (end_of(within)[0] + 1, 0))]
        return [nodes[index] for index in sorted(index for _, index in near)]

    def node_for(self, site: Site, node: cst.CSTNode) -> ast.AST | None:
        source = site.source

        def position(offset: int) -> tuple[int, int]:
            line = source.line_of(offset)
            return line, len(source.text[source.line_start(line) : offset].encode())

        start, end = source.span(node)
        return self.node_at(Span(site.path, *position(start), *position(end)))

    def node_at(self, span: Span) -> ast.AST | None:
        """The smallest expression or statement that covers the span."""
        tree, start, end = self.tree(span.path), (span.line, span.column), (span.end_line, span.end_column)
        found = place_at(tree, start, end)[0] if tree else None
        return None if found is tree else found

    def stand_in(self, text: str, at: ast.AST, *, is_after: bool = False) -> ast.AST:
        """An expression that is not in the source, placed as if it stood where `at` starts or ends."""
        expression = ast.parse(text, mode="eval").body
        line, column = end_of(at) if is_after else start_of(at)
        for node in ast.walk(expression):
            # Operators and contexts have no position, and every tree in the process shares them.
            if hasattr(node, "lineno"):
                vars(node).update(lineno=line, col_offset=column, end_lineno=line, end_col_offset=column)
            self._parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
        self._parents[expression] = at
        return expression

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """`node`, then each node around it."""
        current: ast.AST | None = node
        while current is not None:
            yield current
            current = self._parents.get(current)

    def contains(self, outer: ast.AST, inner: ast.AST) -> bool:
        return outer in self.ancestors(inner)

    def scope_of(self, node: ast.AST) -> ast.AST:
        """The function around `node`, or else its module."""
        return next(
            each
            for each in self.ancestors(self.parent(node) or node)
            if isinstance(each, Function | ast.Module)
        )

    def class_of(self, node: ast.AST) -> ast.ClassDef | None:
        return next((each for each in self.ancestors(node) if isinstance(each, ast.ClassDef)), None)

    def path_of(self, node: ast.AST) -> str:
        while node not in self._paths:
            node = self._parents[node]
        return self._paths[node]

    def shares_globals(self, node: ast.AST) -> bool:
        return self._workspace.shares_globals(self.path_of(node))

    def location(self, node: ast.AST) -> Location:
        line = start_of(node)[0]
        return Location(self.path_of(node), line, 0, line, 0)

    def imports_at(self, node: ast.AST) -> dict[str, str]:
        """Each name that the node's file imports, with its top-level package."""
        path = self.path_of(node)
        aliases = aliases_in(path, self._workspace.text_of(path))
        return {name: target.lstrip(".").partition(".")[0] for name, target in aliases.items()}

    def imported_name(self, node: ast.expr) -> str:
        """`torch.nn.Linear` for `nn.Linear`, if that is what its file imports as `nn`."""
        path = self.path_of(node)
        first, dot, rest = ast.unparse(node).partition(".")
        return aliases_in(path, self._workspace.text_of(path)).get(first, first) + dot + rest

    def import_statements(self, path: str) -> list[Import]:
        index = _index(path, self._workspace.text_of(path))
        return sorted(index.import_statements, key=start_of) if self.tree(path) else []

    def was_seen(self, node: ast.AST) -> bool:
        """Whether torch was called on one of the node's lines."""
        return self._coverage.called_torch(self.path_of(node), node)

    def ran_in_torch(self, call: ast.Call) -> bool:
        """Whether this very call went to torch, and so to no function of the project."""
        return Span(self.path_of(call), *start_of(call), *end_of(call)) in self._visited

    def has_run(self, node: ast.AST) -> bool:
        """Whether the statement around it began. A parameter goes by the `def`."""
        statement = next(each for each in self.ancestors(node) if isinstance(each, ast.stmt))
        return self._coverage.began(self.path_of(node), statement, self._parents[statement])

    def may_not_have_run(self, node: ast.AST) -> bool:
        return self._coverage.is_off_path(self.path_of(node), self.ancestors(node))

    @cached_property
    def _coverage(self) -> Coverage:
        return Coverage(self._trace)

    @cached_property
    def _visited(self) -> set[Span]:
        return {each.span for each in self._trace.all(Visit)}

    def _files_with(self, name: str, kind: type[ast.AST]) -> list[str]:
        """A name that is all over a large project tells little, so only the nearest files are searched."""
        nearest = sorted(itertools.islice(self._mentioning(name), self._most_files))
        spelling = re.compile(_SPELLINGS.get(kind, "{}").format(re.escape(name)))
        return [path for path in nearest if spelling.search(self._workspace.text_of(path))]

    def _mentioning(self, word: str) -> Iterator[str]:
        return (path for path in self._nearest_first if self._workspace.mentions(path, word))

    @cached_property
    def _nearest_first(self) -> list[str]:
        failing = {frame.span.path for each in self._trace.all(Mismatch) for frame in each.frames}
        folders = {path.rpartition("/")[0] for path in failing}
        return sorted(
            self._files,
            key=lambda path: (
                path not in failing,
                not self._coverage.has_torch_calls(path),
                path.rpartition("/")[0] not in folders,
            ),
        )

    def tree(self, path: str) -> ast.Module | None:
        if path not in self._trees:
            index = _index(path, self._workspace.text_of(path))
            self._trees[path], self._named[path] = index.tree, index.named
            self._parents.update(index.parents)
            if index.tree is not None:
                self._paths[index.tree] = path
        return self._trees[path]


class _Index(NamedTuple):
    tree: ast.Module | None
    named: dict[str, list[ast.AST]]
    parents: dict[ast.AST, ast.AST]
    import_statements: list[Import]


@lru_cache(maxsize=512)
def _index(path: str, text: str) -> _Index:
    """Each run of a search has a `Code` of its own, and all have the same files."""
    index = _Index(parse_source(path, text), defaultdict(list), {}, [])
    nodes: list[ast.AST] = [index.tree] if index.tree else []
    for node in nodes:
        if isinstance(node, _NAMED):
            index.named[last_name(node)].append(node)
        elif isinstance(node, Import):
            index.import_statements.append(node)
        # Most nodes are names and constants, and have nothing of interest below them.
        if not isinstance(node, _LEAVES):
            for child in ast.iter_child_nodes(node):
                index.parents[child] = node
                nodes.append(child)
    return index


def last_name(node: ast.AST | None) -> str:
    """`c` for `c`, `a.b.c`, `a.c(...)`, `c=...` and `def c`."""
    match node:
        case ast.Call(func):
            return "" if isinstance(func, ast.Call) else last_name(func)
        case (
            ast.Name(name)
            | ast.Attribute(_, name)
            | ast.FunctionDef(name)
            | ast.ClassDef(name)
            | ast.arg(name)
        ):
            return name
        case ast.keyword(str(name)) | ast.alias(name) | ast.AsyncFunctionDef(name):
            return name
    return ""

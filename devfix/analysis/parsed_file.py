"""A file that can be rewritten. Edits are made at libcst nodes, so it asks `scopes` in terms of those."""

import ast
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import libcst as cst

from devfix.analysis import scopes
from devfix.analysis.parsing import parse_source
from devfix.common.bundled import codemods

_BINDS_A_TARGET = cst.Param | cst.CompFor | cst.For | cst.WithItem


@dataclass(frozen=True)
class Definition:
    node: cst.CSTNode
    """The statement, loop, parameter, `with` item or comprehension clause."""
    value: cst.BaseExpression | None = None
    """The expression, if the variable gets that and nothing else."""


class ParsedFile(codemods.ParsedSource):
    def __init__(self, text: str, tree: ast.Module | None = None) -> None:
        """Given the text's `tree`, little of a long file is parsed at first."""
        super().__init__(text, tree)
        readable = text if tree else self._without_new_syntax()
        self._tree = tree or parse_source("", readable) or ast.Module([], [])
        self._encoded = readable.encode().splitlines(keepends=True)
        self.is_intact = bool(self._tree.body or not self.module.body)

    def definition(self, name: str, at: cst.CSTNode) -> Definition | None:
        """The nearest binding of `name` that is sure to have run before `at`, within the function."""
        binding = scopes.sure_binding(name, self._place(at))
        kinds = (
            (cst.BaseSmallStatement, cst.BaseCompoundStatement)
            if isinstance(binding, ast.stmt)
            else (cst.Name,)
        )
        node = self._node_like(binding, *kinds)
        if node is None or isinstance(node, cst.Name):
            owners = (
                each for each in self.ancestors(node or self.module) if isinstance(each, _BINDS_A_TARGET)
            )
            return next(map(Definition, owners), None)
        # No line can be added between two statements that a semicolon joins.
        line = self.statement(node)
        return None if self.contains(line, at) else Definition(line, _value_for(node, name))

    def value_of(self, node: cst.BaseExpression) -> cst.BaseExpression | None:
        """What a local variable was surely assigned, if known. Any other expression stands for itself."""
        defined = self.definition(node.value, node) if isinstance(node, cst.Name) else None
        return defined.value if defined else node

    def is_bound(self, name: str, at: cst.CSTNode) -> bool:
        """Whether `name` has a value at `at` on every path through the code."""
        return scopes.is_bound(name, self._place(at))

    def is_global(self, name: str, at: cst.CSTNode) -> bool:
        return scopes.home_of(name, self._place(at)) is self._tree

    def is_assigned(self, name: str, within: cst.CSTNode, between: tuple[int, int] | None = None) -> bool:
        """By an assignment, a loop or a `with`, anywhere in `within` or only `between` two offsets."""
        return self._has(scopes.assignments_in, name, within, between)

    def is_written_in_place(
        self, name: str, within: cst.CSTNode, between: tuple[int, int] | None = None
    ) -> bool:
        """If so, a copy cannot stand in for the variable."""
        return self._has(scopes.writes_in, name, within, between)

    def imported(self, at: cst.CSTNode) -> dict[str, str]:
        return scopes.imported_at(self._place(at))

    def spelling(self, dotted: str, at: cst.CSTNode) -> tuple[str, str]:
        return scopes.spelling(dotted, self._place(at))

    def _has(
        self,
        index: Callable[[ast.AST], Mapping[str, Sequence[ast.AST]]],
        name: str,
        within: cst.CSTNode,
        between: tuple[int, int] | None,
    ) -> bool:
        span = (0, len(self.text)) if within is self.module else self.span(within)
        around = scopes.place_at(self._tree, *map(self._position, span))[0]
        start, end = map(self._position, between or span)
        return any(start <= scopes.bounds(each)[0] < end for each in index(around).get(name, ()))

    def _place(self, node: cst.CSTNode) -> scopes.Place:
        if node is self.module:
            return (self._tree,)
        start, end = map(self._position, self.span(node))
        if not isinstance(node, codemods.Statement):
            return scopes.place_at(self._tree, start, end)
        # One line may hold several statements, and stands for the first.
        place = scopes.place_at(self._tree, start, start)
        return [*itertools.dropwhile(lambda each: not isinstance(each, ast.stmt | ast.Module), place)]

    def _position(self, offset: int) -> scopes.Position:
        line = self.line_of(offset)
        start = self._encoded[line - 1].decode()[: offset - self.line_start(line)] if self._encoded else ""
        return line, len(start.encode())

    def _node_like(self, node: ast.AST | None, *kinds: type[cst.CSTNode]) -> cst.CSTNode | None:
        """The one of these kinds that starts where `node` does."""
        if node is None:
            return None
        line, column = scopes.bounds(node)[0]
        start = self.line_start(line) + len(self._encoded[line - 1][:column].decode(errors="ignore"))
        return next(self.search(self.module, *kinds, between=(start, start + 1)), None)

    def _without_new_syntax(self) -> str:
        """The program's Python may be newer than ours. Blanks what `ast` may not read, and moves nothing."""
        text = self.text
        # Inner nodes go first, so that an outer one blanks them again.
        for node in reversed(
            [*self.walk(self.module, cst.FormattedString, cst.TypeParameters, cst.TypeAlias)]
        ):
            start, end = self.span(node)
            blank = re.sub(r"[^\r\n]", " ", text[start:end])
            if isinstance(node, cst.TypeAlias):
                blank = f"({blank[1:-1]})"
            elif isinstance(node, cst.FormattedString):
                blank = f"'''{blank[3:-3]}'''" if len(blank) > 5 else f"'{blank[1:-1]}'"
            text = text[:start] + blank + text[end:]
        return text


def _value_for(statement: cst.CSTNode, name: str) -> cst.BaseExpression | None:
    if not isinstance(statement, cst.Assign) or len(statement.targets) > 1:
        return statement.value if isinstance(statement, cst.AnnAssign) else None
    target, syntax = statement.targets[0].target, codemods.syntax
    if isinstance(target, cst.Name):
        return statement.value
    targets, values = syntax.elements(target) or [], syntax.elements(statement.value) or []
    pairs = zip(map(syntax.path_text, targets), values, strict=True) if len(targets) == len(values) else ()
    return dict(pairs).get(name)

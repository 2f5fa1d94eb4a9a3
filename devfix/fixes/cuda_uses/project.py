"""The files that a rewrite may read: their imports, their code, and the way from `ast` to libcst."""

import ast
import functools
from collections.abc import Collection, Iterable
from typing import TypeVar

import libcst as cst

from devfix.analysis.code import Code, end_of, last_name, start_of
from devfix.analysis.imports import Import, Imports
from devfix.analysis.variables import writers
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Evidence
from devfix.source.text import Edit
from devfix.trace.records import Frame, Span

N = TypeVar("N", bound=ast.AST)
C = TypeVar("C", bound=cst.CSTNode)


class Project(Imports):
    def __init__(self, evidence: Evidence, files: Collection[str]) -> None:
        self.evidence = evidence
        self.code = Code(evidence.workspace, evidence.trace, files, is_thorough=True)
        self.nodes = functools.cache(self._nodes)
        super().__init__(files, evidence.workspace.text_of, self._imports_in)

    def site(self, node: ast.AST) -> Site | None:
        """None in a file that must not be rewritten."""
        span = Span(self.code.path_of(node), *start_of(node), *end_of(node))
        return self.evidence.workspace.site(Frame(span, last_name(self.code.scope_of(node))), ())

    def syntax(self, node: ast.AST, kind: type[C]) -> C:
        """The same node as libcst has it, in a file that may be rewritten."""
        site = self.site(node)
        found = site.source.enclosing(site.node, kind) if site else None
        assert found is not None
        return found

    def source(self, node: ast.AST) -> codemods.ParsedSource:
        source = self.evidence.workspace.parsed(self.code.path_of(node))
        assert source is not None
        return source

    def qualified(self, node: ast.AST) -> str:
        """`torch.cuda.Event` for any spelling of it. Empty for what is not reached through an import."""
        if isinstance(node, ast.Attribute):
            owner = self.qualified(node.value)
            return f"{owner}.{node.attr}" if owner else ""
        if not isinstance(node, ast.Name):
            return ""
        path = self.code.path_of(node)
        target = self.aliases(path).get(node.id, "torch" if node.id == "torch" else "")
        if not target or any(self.code.path_of(each) == path for each in writers(self.code, node)):
            return "torch" if target == "torch" else ""
        return target

    def called(self, node: ast.AST | None) -> str:
        return self.qualified(node.func) if isinstance(node, ast.Call) else ""

    def named(self, name: str, kind: type[N], near: ast.AST) -> list[N]:
        """Within the programs that `near` is a part of."""
        program = self.program(self.code.path_of(near))
        return [each for each in self.code.named(name, kind) if self.code.path_of(each) in program]

    def share_program(self, one: ast.AST, other: ast.AST) -> bool:
        return self.code.path_of(other) in self.program(self.code.path_of(one))

    def _imports_in(self, path: str) -> list[Import] | None:
        return self.code.import_statements(path) if self.code.tree(path) else None

    def _nodes(self, path: str) -> list[ast.AST]:
        tree = self.code.tree(path)
        return sorted(ast.walk(tree), key=start_of) if tree else []


def placed(path: str, edits: Iterable[codemods.Edit]) -> list[Edit]:
    return [Edit(path, each.start, each.end, each.text, each.order) for each in edits]

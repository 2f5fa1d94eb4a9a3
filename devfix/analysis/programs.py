"""Questions that keep to one program, in a repository that may hold many."""

import ast
import functools
import posixpath
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

import libcst as cst

from devfix.analysis.calls import callers
from devfix.analysis.code import Code, end_of, last_name, start_of
from devfix.analysis.imports import Import, Imports
from devfix.analysis.variables import writers
from devfix.analysis.workspace import Site, Workspace
from devfix.common.bundled import codemods
from devfix.source.text import Edit
from devfix.trace.model import Trace
from devfix.trace.records import Frame, Span

N = TypeVar("N", bound=ast.AST)
C = TypeVar("C", bound=cst.CSTNode)


class Project(Imports):
    """Some of the workspace's files, joined by their imports. Each of them is searched, with no limit."""

    def __init__(self, workspace: Workspace, trace: Trace, files: Collection[str]) -> None:
        self.workspace, self.trace = workspace, trace
        self.code = Code(workspace, trace, files, is_thorough=True)
        self.nodes = functools.cache(self._nodes)
        super().__init__(files, workspace.text_of, self._imports_in)

    def site(self, node: ast.AST) -> Site | None:
        """None in a file that must not be rewritten."""
        span = Span(self.code.path_of(node), *start_of(node), *end_of(node))
        return self.workspace.site(Frame(span, last_name(self.code.scope_of(node))), ())

    def syntax(self, node: ast.AST, kind: type[C]) -> C:
        """The same node as libcst has it, in a file that may be rewritten."""
        site = self.site(node)
        found = site.source.enclosing(site.node, kind) if site else None
        assert found is not None
        return found

    def expression(self, node: ast.AST) -> cst.BaseExpression:
        return self.syntax(node, cst.BaseExpression)

    def source(self, node: ast.AST) -> codemods.ParsedSource:
        source = self.workspace.parsed(self.code.path_of(node))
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

    def nodes_of_program(self, path: str) -> Iterator[ast.AST]:
        return (node for each in sorted(self.program(path)) for node in self.nodes(each))

    def packages(self, path: str) -> set[str]:
        """The top-level packages that the file's program imports."""
        targets = (target for each in self.program(path) for target in self.aliases(each).values())
        return {each.partition(".")[0] for each in targets}

    def is_in_package(self, node: ast.AST) -> bool:
        """Then code that is not in the project may call it."""
        return posixpath.join(posixpath.dirname(self.code.path_of(node)), "__init__.py") in self.files

    def call_given(self, argument: ast.AST) -> ast.Call | None:
        """The call that it is given to, by position or by keyword."""
        parent = self.code.parent(argument)
        call = self.code.parent(parent) if isinstance(parent, ast.keyword) else parent
        return call if isinstance(call, ast.Call) and call.func is not argument else None

    def _imports_in(self, path: str) -> list[Import] | None:
        return self.code.import_statements(path) if self.code.tree(path) else None

    def _nodes(self, path: str) -> list[ast.AST]:
        tree = self.code.tree(path)
        return sorted(ast.walk(tree), key=start_of) if tree else []


def placed(path: str, edits: Iterable[codemods.Edit]) -> list[Edit]:
    return [Edit(path, each.start, each.end, each.text, each.order) for each in edits]


def arguments_of(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(each.value for each in call.keywords)]


def loop_of(project: Project, binder: ast.AST) -> ast.For | ast.comprehension | None:
    """The loop that sets this variable, alone or among others."""
    parent = project.code.parent(binder)
    if isinstance(parent, ast.Tuple | ast.List):
        return loop_of(project, parent)
    return parent if isinstance(parent, ast.For | ast.comprehension) else None


def callers_in_program(project: Project, node: ast.AST) -> list[ast.Call]:
    """The calls of the function that `node` is in."""
    calls = callers(project.code, project.code.scope_of(node))
    return [each for each in calls if project.share_program(node, each)]


@functools.lru_cache(maxsize=2**14)
def callers_above(project: Project, node: ast.AST, hops: int = 3) -> list[ast.AST]:
    """The node, and each call during which it may run."""
    calls = callers_in_program(project, node) if hops else []
    return list(
        dict.fromkeys([node, *(far for each in calls for far in callers_above(project, each, hops - 1))])
    )


def globals_named(project: Project, name: str, path: str, hops: int = 3) -> list[ast.AST]:
    """The assignments behind a file's global, following its imports."""
    code, tree = project.code, project.code.tree(path)
    stores = (
        [each for each in code.named(name, ast.Name, tree) if isinstance(each.ctx, ast.Store)] if tree else []
    )
    own: list[ast.AST] = [each for each in stores if code.scope_of(each) is tree and not code.class_of(each)]
    if own or not hops:
        return own
    module, _, original = project.aliases(path).get(name, "").rpartition(".")
    if original and (file := project.file_of(module or ".", path)):
        return globals_named(project, original, file, hops - 1)
    starred = (globals_named(project, name, each, hops - 1) for each in reversed(project.starred_by(path)))
    return next(filter(None, starred), [])

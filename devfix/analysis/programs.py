"""Questions that keep to one program, in a repository that may hold many."""

import ast
import functools
from typing import Protocol, TypeVar

from devfix.analysis.calls import callers
from devfix.analysis.code import Code

N = TypeVar("N", bound=ast.AST)


class Programs(Protocol):
    """The project's files, joined by their imports."""

    code: Code

    def __hash__(self) -> int: ...
    def qualified(self, node: ast.AST) -> str: ...
    def called(self, node: ast.AST | None) -> str: ...
    def aliases(self, path: str) -> dict[str, str]: ...
    def named(self, name: str, kind: type[N], near: ast.AST) -> list[N]: ...
    def share_program(self, one: ast.AST, other: ast.AST) -> bool: ...
    def file_of(self, module: str, importer: str) -> str: ...
    def starred_by(self, path: str) -> list[str]: ...


def callers_in_program(project: Programs, node: ast.AST) -> list[ast.Call]:
    """The calls of the function that `node` is in."""
    calls = callers(project.code, project.code.scope_of(node))
    return [each for each in calls if project.share_program(node, each)]


@functools.lru_cache(maxsize=2**14)
def callers_above(project: Programs, node: ast.AST, hops: int = 3) -> list[ast.AST]:
    """The node, and each call during which it may run."""
    calls = callers_in_program(project, node) if hops else []
    return list(
        dict.fromkeys([node, *(far for each in calls for far in callers_above(project, each, hops - 1))])
    )


def globals_named(project: Programs, name: str, path: str, hops: int = 3) -> list[ast.AST]:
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

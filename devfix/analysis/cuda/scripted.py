"""Finds the code that TorchScript may compile."""

import ast
import functools
from collections.abc import Iterator

from devfix.analysis.calls import callees
from devfix.analysis.code import last_name
from devfix.analysis.programs import Project, arguments_of
from devfix.analysis.values.origins import origins_of

_SCRIPT = "torch.jit.script"


def is_scripted(project: Project, node: ast.AST) -> bool:
    return not _compiled(project).isdisjoint(project.code.ancestors(node))


@functools.lru_cache(maxsize=4)
def _compiled(project: Project) -> frozenset[ast.AST]:
    """The functions and classes that it is given, and all that they call."""
    words = project.workspace.words_in
    paths = (each for each in project.files if words(each) & {"jit", "to_torchscript"})
    pending = [each for path in paths for node in project.nodes(path) for each in _given(project, node)]
    found: set[ast.AST] = set()
    while pending:
        current = pending.pop()
        if current in found or _decorators(project, current) & {"torch.jit.ignore", "torch.jit.unused"}:
            continue
        found.add(current)
        calls = (each for each in ast.walk(current) if isinstance(each, ast.Call))
        called = (each for call in calls for each in callees(project.code, call))
        pending += [each for each in called if project.share_program(current, each)]
    return frozenset(found)


def _given(project: Project, node: ast.AST) -> Iterator[ast.AST]:
    if any(each.startswith(_SCRIPT) for each in _decorators(project, node)):
        yield node
    elif isinstance(node, ast.Call) and last_name(node) == "to_torchscript":
        yield from _entries_of_modules(project, node)
    elif isinstance(node, ast.Call) and project.called(node) == _SCRIPT:
        for first in arguments_of(node)[:1]:
            for origin in origins_of(project, first).found:
                yield from _definitions(project, origin) or _entries_of_modules(project, node)


def _definitions(project: Project, origin: ast.AST) -> list[ast.AST]:
    if not isinstance(origin, ast.Name) and not project.qualified(origin):
        return []
    name = project.qualified(origin).rpartition(".")[2] or last_name(origin)
    return [*project.named(name, ast.FunctionDef, origin), *project.named(name, ast.ClassDef, origin)]


def _entries_of_modules(project: Project, near: ast.AST) -> Iterator[ast.AST]:
    """Any module of the program may be a part of the one that is compiled."""
    yield from project.named("forward", ast.FunctionDef, near)
    for path in project.program(project.code.path_of(near)):
        if project.workspace.mentions(path, "export"):
            yield from (
                each for each in project.nodes(path) if "torch.jit.export" in _decorators(project, each)
            )


def _decorators(project: Project, node: ast.AST) -> set[str]:
    return {project.qualified(each) or project.called(each) for each in getattr(node, "decorator_list", ())}

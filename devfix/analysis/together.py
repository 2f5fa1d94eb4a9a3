"""Whether one place runs in every run in which another does. A loop is taken to have at least one pass."""

import ast
from collections.abc import Collection, Iterator

from devfix.analysis import scopes
from devfix.analysis.code import last_name, start_of
from devfix.analysis.narrowing import conditions_of
from devfix.analysis.programs import Project, callers_in_program

_HOPS = 4


def one_runs_too(project: Project, places: Collection[ast.AST], other: ast.AST) -> bool:
    """Whether a run that reaches `other` also reaches one of the `places`, sooner or later."""
    sure = {each for place in places for each in _always_leading_to(project, place, _HOPS)}
    return _is_beside(project, sure, other, _HOPS) or _each_script_runs_one(project, sure, other)


def _always_leading_to(project: Project, node: ast.AST, hops: int) -> Iterator[ast.AST]:
    """The node, and each call that cannot end without reaching it."""
    yield node
    if hops and not any(_choices(project, node)):
        for call in callers_in_program(project, node):
            yield from _always_leading_to(project, call, hops - 1)


def _is_beside(project: Project, sure: set[ast.AST], other: ast.AST, hops: int) -> bool:
    scope, choices = project.code.scope_of(other), set(_choices(project, other))
    if any(project.code.scope_of(each) is scope and set(_choices(project, each)) <= choices for each in sure):
        return True
    calls = callers_in_program(project, other) if hops else []
    return bool(calls) and all(_is_beside(project, sure, each, hops - 1) for each in calls)


def _each_script_runs_one(project: Project, sure: set[ast.AST], other: ast.AST) -> bool:
    code, path = project.code, project.code.path_of(other)
    tops = [each for each in sure if isinstance(code.scope_of(each), ast.Module)]
    users = (each for each in project.program(path) if path in project.all_imports_of(each))
    scripts = [each for each in users if not project.importers(each)]
    return bool(scripts) and all(
        any(
            code.path_of(each) == script and all(_asks_if_main(test) for test, _ in _choices(project, each))
            for each in tops
        )
        for script in scripts
    )


def _choices(project: Project, node: ast.AST) -> Iterator[tuple[ast.AST, bool]]:
    """What decides whether it runs, within its function: tests, handlers, and earlier ways out."""
    code = project.code
    yield from conditions_of(code, node)
    for around in code.ancestors(node):
        if around is code.scope_of(node):
            return
        if isinstance(around, ast.ExceptHandler | ast.match_case):
            yield around, True
        block = scopes.block_of(around, code.parent(around))
        for earlier in (
            each for each in block if isinstance(each, ast.If) and start_of(each) < start_of(around)
        ):
            if any(
                isinstance(each, ast.Return) or last_name(each) in ("exit", "quit")
                for each in ast.walk(earlier)
            ):
                yield earlier.test, False


def _asks_if_main(test: ast.AST) -> bool:
    return last_name(getattr(test, "left", None)) == "__name__"

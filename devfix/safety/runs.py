"""Chooses what to run on paper: each program that uses the edited files, or those files for any caller."""

import ast
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Collection

from devfix.analysis.workspace import Workspace
from devfix.safety.symbolic.logic import OverBudgetError
from devfix.safety.symbolic.program import Files, Program
from devfix.safety.symbolic.run import Run

_BUDGET = 250_000
"""Steps for one program, which take about half a second."""
_MOST_PROGRAMS = 12
_MOST_CHARACTERS = 400_000


def follow(
    workspace: Workspace, files: Files, trees: dict[str, ast.Module], edited: Collection[ast.AST]
) -> list[Run] | None:
    """Each way is enough for a proof. The first is the most exact, and the last the least work."""
    alone = dataclasses.replace(files, followed=trees)
    ways: tuple[Callable[[], list[Run]], ...] = (
        lambda: _whole_programs(workspace, files, trees),
        lambda: [_for_any_caller(alone, path, _offered_by(workspace, path)) for path in trees],
        lambda: [_for_any_caller(alone, path, _edited_in(tree, edited)) for path, tree in trees.items()],
    )
    too_large = _too_large(workspace, frozenset(trees))
    for index, way in enumerate(ways):
        if index not in too_large:
            with contextlib.suppress(OverBudgetError, RecursionError):
                return way()
            too_large.update({index} - {len(ways) - 1})
    return None


@functools.lru_cache(maxsize=64)
def _too_large(workspace: Workspace, paths: frozenset[str]) -> set[int]:
    """The ways that have failed for another edit of these files."""
    return set()


def _whole_programs(workspace: Workspace, files: Files, edited: Collection[str]) -> list[Run]:
    imports = files.imports
    users = frozenset().union(*map(imports.users_of, edited))
    first_cells = (imports.cells_sharing_globals(each)[0] for each in users if _may_start(workspace, each))
    starts = sorted(set(first_cells) or users)
    every = frozenset().union(*map(imports.all_imports_of, starts))
    if (
        any(map(workspace.may_have_unseen_users, edited))
        or len(starts) > _MOST_PROGRAMS
        or sum(len(workspace.text_of(path)) for path in every) > _MOST_CHARACTERS
    ):
        raise OverBudgetError
    programs = [Program(files, path, _BUDGET) for path in starts]
    entered: set[ast.AST] = set()
    for program in programs:
        program.finish()
        entered |= program.entered
    # A function that no program calls is there for someone else.
    for program in programs:
        program.entered = entered
        named = (each for each in program.functions if not isinstance(each.node, ast.Lambda))
        program.call_from_outside([each for each in named if each.path in users])
        program.finish()
    if any(each.run.is_open for each in programs):
        raise OverBudgetError
    return [each.run for each in programs]


def _may_start(workspace: Workspace, path: str) -> bool:
    others = set(workspace.imports.importers(path)) - set(workspace.imports.cells_sharing_globals(path))
    return not others or "__main__" in workspace.text_of(path)


def _for_any_caller(files: Files, path: str, offered: Collection[str] | None) -> Run:
    """The one file, with these of its globals, or all, in the hands of unknown code."""
    program = Program(files, path, _BUDGET)
    variables = list(program.scope.variables.items())
    program.run.escape(*(value for name, value in variables if offered is None or name in offered))
    program.finish()
    return program.run


def _offered_by(workspace: Workspace, path: str) -> set[str]:
    """Its public names, and the private ones that another file mentions."""
    users = workspace.imports.importers(path)
    return {
        name
        for name in workspace.words_in(path)
        if not name.startswith("_") or any(workspace.mentions(each, name) for each in users)
    }


def _edited_in(tree: ast.Module, edited: Collection[ast.AST]) -> set[str] | None:
    """The functions and classes that hold the edits. None if one is outside any."""
    holders = (each for each in tree.body if any(part in edited for part in ast.walk(each)))
    names = {getattr(each, "name", "") for each in holders if not _only_imports(each)}
    return None if "" in names else names


def _only_imports(statement: ast.stmt) -> bool:
    added = getattr(statement, "new", None)
    return bool(added) and all(isinstance(each, ast.Import | ast.ImportFrom) for each in added or ())

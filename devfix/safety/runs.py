"""Chooses what to run on paper: each program that uses the edited files, or else those files for any caller."""

import ast
from collections.abc import Callable, Collection, Iterator

from devfix.analysis.imports import _closure
from devfix.analysis.workspace import Workspace
from devfix.safety.symbolic.logic import OverBudgetError
from devfix.safety.symbolic.program import Files, Program
from devfix.safety.symbolic.run import Run

_BUDGET = 300_000
_MOST_PROGRAMS = 12
_MOST_CHARACTERS = 400_000


def whole_programs(workspace: Workspace, files: Files, edited: Collection[str]) -> list[Run] | None:
    """None if the edited code may have callers that the project does not show."""
    imports = files.imports
    users = set().union(*(_closure(path, imports.importers) for path in edited))
    starts = sorted(
        {imports.cells_sharing_globals(path)[0] for path in users if _may_start(workspace, files, path)} or users
    )
    every = frozenset().union(*map(imports.all_imports_of, starts))
    if (
        workspace._lifted is not None
        or workspace._untraced.unread
        or len(starts) > _MOST_PROGRAMS
        or sum(len(workspace.text_of(path)) for path in every) > _MOST_CHARACTERS
    ):
        return None
    programs = [Program(files, path, _BUDGET) for path in starts]
    entered: set[ast.AST] = set()
    for program in programs:
        program.finish()
        entered |= program.entered
    # A function that no program calls is there for someone else.
    for program in programs:
        program.entered = entered
        program.call_from_outside([each for each in program.functions if each.path in users and not isinstance(each.node, ast.Lambda)])
        program.finish()
    return None if any(each.run.is_open for each in programs) else [each.run for each in programs]


def _may_start(workspace: Workspace, files: Files, path: str) -> bool:
    others = set(files.imports.importers(path)) - set(files.imports.cells_sharing_globals(path))
    return not others or "__main__" in workspace.text_of(path)


def for_any_caller(files: Files, path: str, is_entry: Callable[[str], bool]) -> Run:
    """The one file, with the globals for which `is_entry` holds in the hands of unknown code."""
    program = Program(files, path, _BUDGET)
    variables = program.scope.variables
    program.run.escape(*(value for name, value in list(variables.items()) if is_entry(name)))
    program.finish()
    return program.run


def attempts(
    workspace: Workspace, files: Files, trees: dict[str, ast.Module], is_edited: Callable[[ast.AST], bool]
) -> Iterator[list[Run]]:
    """Each is enough for a proof. The first is the most exact, and the last the least work."""
    alone = Files(files.imports, files.tree_of, files.is_finding, followed=trees)

    def whole_files() -> list[Run]:
        def is_entry(path: str, name: str) -> bool:
            return not name.startswith("_") or any(workspace.mentions(each, name) for each in files.imports.importers(path))

        return [for_any_caller(alone, path, lambda name: is_entry(path, name)) for path in trees]  # noqa: B023

    def edited_definitions() -> list[Run] | None:
        names = {path: {getattr(each, "name", "") for each in tree.body if is_edited(each)} for path, tree in trees.items()}
        if any("" in each for each in names.values()):
            return None
        return [for_any_caller(alone, path, names[path].__contains__) for path in trees]

    for attempt in (lambda: whole_programs(workspace, files, trees)), whole_files, edited_definitions:
        try:
            if runs := attempt():
                yield runs
        except (OverBudgetError, RecursionError):
            continue

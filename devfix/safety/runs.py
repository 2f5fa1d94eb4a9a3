"""Chooses what to run on paper: each program that uses the edited files, or a part of them for any caller."""

import ast
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Collection, Iterable

from devfix.analysis.code import last_name
from devfix.analysis.workspace import Workspace
from devfix.safety.symbolic.logic import OverBudgetError
from devfix.safety.symbolic.program import Files, Program
from devfix.safety.symbolic.run import Run, just

_BUDGET = 150_000
"""Steps for one program, which take about half a second."""
_MOST_PROGRAMS = 12
_MOST_CHARACTERS = 400_000


class Follower:
    def __init__(
        self, workspace: Workspace, files: Files, trees: dict[str, ast.Module], edited: Collection[ast.AST]
    ) -> None:
        """`trees` has the edited files, and `edited` the nodes in them that hold both versions."""
        self._workspace, self._files, self._trees, self._edited = workspace, files, trees, edited
        self._started: list[Run] = []

    @property
    def steps(self) -> int:
        return sum(each.logic.spent for each in self._started)

    def forget(self) -> None:
        for each in self._started:
            each.logic.forget()

    def runs(self) -> list[Run] | None:
        """Each way is enough for a proof. The first is the most exact, and the last the least work."""
        ways: tuple[Callable[[], list[Run]], ...] = (
            self._whole_programs,
            lambda: [self._for_any_caller(path, _offered_by(self._workspace, path)) for path in self._trees],
            lambda: [self._for_any_caller(path, self._edited_globals(path)) for path in self._trees],
            lambda: [self._edited_functions(path) for path in self._trees],
        )
        too_large = ways_too_large(self._workspace, frozenset(self._trees))
        for index, way in enumerate(ways):
            if index not in too_large:
                with contextlib.suppress(OverBudgetError, RecursionError):
                    return way()
                too_large.update({index} - {len(ways) - 1})
        return None

    def _start(self, files: Files, path: str, after_init: Collection[str] = ()) -> Program:
        program = Program(files, path, _BUDGET)
        program.run.after_init = after_init
        self._started.append(program.run)
        program.start()
        return program

    def _whole_programs(self) -> list[Run]:
        workspace, imports = self._workspace, self._files.imports
        users = frozenset().union(*map(imports.users_of, self._trees))
        scripts = (each for each in users if _may_start(workspace, each))
        starts = sorted({imports.cells_sharing_globals(each)[0] for each in scripts} or users)
        every = frozenset().union(*map(imports.all_imports_of, starts))
        if (
            any(map(workspace.may_have_unseen_users, self._trees))
            or len(starts) > _MOST_PROGRAMS
            or sum(len(workspace.text_of(path)) for path in every) > _MOST_CHARACTERS
        ):
            raise OverBudgetError
        programs, entered = self._run_all(starts)
        # A method that nothing calls may give an attribute in the edit another value before that runs.
        uncalled = (
            each.node for program in programs for each in program.functions if each.node not in entered
        )
        if setters := self._setters_among(uncalled):
            programs, entered = self._run_all(starts, setters)
        # A function that no program calls is there for someone else.
        for program in programs:
            program.entered = entered
            named = (each for each in program.functions if not isinstance(each.node, ast.Lambda))
            program.call_from_outside([each for each in named if each.path in users])
            program.finish()
        if any(each.run.is_open for each in programs):
            raise OverBudgetError
        return [each.run for each in programs]

    def _run_all(
        self, starts: list[str], after_init: Collection[str] = ()
    ) -> tuple[list[Program], set[ast.AST]]:
        """With the functions that they have entered."""
        programs = [self._start(self._files, path, after_init) for path in starts]
        for program in programs:
            program.finish()
        return programs, set().union(*(each.entered for each in programs))

    def _setters_among(self, functions: Iterable[ast.AST]) -> list[str]:
        used = {part.attr for each in self._edited for part in _attributes_in(each)}
        names = {
            getattr(function, "name", "")
            for function in functions
            if any(each.attr in used and isinstance(each.ctx, ast.Store) for each in _attributes_in(function))
        }
        return sorted(names - {"", "__init__"})

    def _for_any_caller(self, path: str, offered: Collection[str] | None) -> Run:
        """Unknown code gets these of the file's globals, or all, and the subclasses of the edited classes."""
        edited_classes = self._edited_globals(path) or set()
        subclasses = _subclasses(self._workspace, self._files, path, edited_classes)
        program = self._start(dataclasses.replace(self._files, followed={*self._trees, *subclasses}), path)
        for each, names in (path, offered), *subclasses.items():
            variables = list(program.load(each).variables.items())
            program.run.escape(*(value for name, value in variables if names is None or name in names))
        program.finish_for_anyone()
        return program.run

    def _edited_functions(self, path: str) -> Run:
        """Nothing is known of their arguments, not even of a method's instance."""
        program = self._start(dataclasses.replace(self._files, followed=self._trees), path)
        holders = [each for each in program.functions if self._holds_edit(each.node)]
        inside = {part for each in holders for part in ast.walk(each.node)}
        outside = (
            each for each in ast.walk(self._trees[path]) if each in self._edited and each not in inside
        )
        if not all(map(_only_imports, outside)):
            raise OverBudgetError
        program.run.escape(*map(just, holders))
        program.finish_for_anyone()
        return program.run

    def _edited_globals(self, path: str) -> set[str] | None:
        """The functions and classes that hold the edits. None if one is outside any."""
        holders = filter(self._holds_edit, self._trees[path].body)
        names = {getattr(each, "name", "") for each in holders if not _only_imports(each)}
        return None if "" in names else names

    def _holds_edit(self, node: ast.AST) -> bool:
        return not _parts_of(node).isdisjoint(self._edited)


@functools.lru_cache(maxsize=1024)
def _parts_of(node: ast.AST) -> frozenset[ast.AST]:
    """The versions of a file share what no edit touches."""
    return frozenset(ast.walk(node))


@functools.lru_cache(maxsize=64)
def ways_too_large(workspace: Workspace, paths: frozenset[str]) -> set[int]:
    """The ways that have failed for another edit of these files."""
    return set()


def _may_start(workspace: Workspace, path: str) -> bool:
    others = set(workspace.imports.importers(path)) - set(workspace.imports.cells_sharing_globals(path))
    return not others or "__main__" in workspace.text_of(path)


def _offered_by(workspace: Workspace, path: str) -> set[str]:
    """Its public names, and the private ones that another file mentions."""
    users = workspace.imports.importers(path)
    return {
        name
        for name in workspace.words_in(path)
        if not name.startswith("_") or any(workspace.mentions(each, name) for each in users)
    }


def _subclasses(workspace: Workspace, files: Files, path: str, bases: set[str]) -> dict[str, set[str]]:
    """By file, the project's classes that extend these, directly or not."""
    found: dict[str, set[str]] = {}
    users, pending = sorted(workspace.imports.users_of(path)), sorted(bases)
    for base in pending:
        for user in (each for each in users if workspace.mentions(each, base)):
            for node in getattr(files.tree_of(user), "body", ()):
                is_subclass = isinstance(node, ast.ClassDef) and base in map(last_name, node.bases)
                if is_subclass and node.name not in found.get(user, ()):
                    found.setdefault(user, set()).add(node.name)
                    pending.append(node.name)
    return found


def _attributes_in(node: ast.AST) -> list[ast.Attribute]:
    return [each for each in ast.walk(node) if isinstance(each, ast.Attribute)]


def _only_imports(statement: ast.AST) -> bool:
    added = getattr(statement, "new", None)
    return isinstance(added, list) and all(
        isinstance(each, ast.Import | ast.ImportFrom) for each in added or [None]
    )

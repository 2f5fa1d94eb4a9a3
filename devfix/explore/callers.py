"""The project's other scripts and tests that import given files."""

import ast
import os
import posixpath
from collections.abc import Collection, Iterator
from pathlib import Path

from devfix.analysis.imports import Imports, quick_imports
from devfix.analysis.parsing import parse_source
from devfix.analysis.workspace import Workspace
from devfix.explore.command import Command
from devfix.launch.program import Program
from devfix.source.suites import is_test, is_test_code


class Callers:
    """`ran` are the files of the given program."""

    def __init__(self, workspace: Workspace, ran: Collection[str], root: Path, cwd: Path) -> None:
        self._workspace, self._ran, self._root, self._cwd = workspace, ran, root, cwd
        text_of = workspace.text_of
        self.imports = Imports(
            workspace.linked_to(ran), text_of, lambda path: quick_imports(path, text_of(path))
        )

    def of(self, files: Collection[str]) -> Iterator[tuple[str, Command]]:
        """Each file with the command that runs it. Those nearest to `files` come first."""
        seen, level = set(files), sorted(files)
        while level := sorted({one for each in level for one in self.imports.importers(each)} - seen):
            seen.update(level)
            for path in level:
                is_new = path.endswith(".py") and path not in self._ran
                if is_new and not self._workspace.is_excluded(path) and (command := self._command(path)):
                    yield path, command

    def _command(self, path: str) -> Command | None:
        text, file = self._workspace.text_of(path), os.path.relpath(self._root / path, self._cwd)
        if is_test(path, text) and "def test" in text:
            return Command(Program("module", "pytest", (file,)), is_test=True)
        tree = parse_source(path, text)
        if (
            tree is None
            or is_test_code(path, text)
            or posixpath.basename(path) in ("setup.py", "__init__.py")
        ):
            return None
        if (self.imports.importers(path) and "__main__" not in text) or not any(map(_does_work, tree.body)):
            return None
        is_in_package = (self._root / path).with_name("__init__.py").exists() and "/" in file
        if is_in_package and not file.startswith(".."):
            return Command(Program("module", file.removesuffix(".py").replace("/", ".")))
        return Command(Program("script", file))


def _does_work(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(test):
            return "__main__" in ast.unparse(test)
        case ast.Expr(ast.Call()) | ast.For() | ast.While() | ast.With() | ast.Assert():
            return True
    return False

"""Runs a notebook as the main program, cell by cell, with IPython."""

import ast
import functools
import hashlib
import os
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

from devfix.common.errors import DevfixError
from devfix.runtime import callers, lines, project, written_modules
from devfix.runtime.boot import startup
from devfix.runtime.core.import_hooks import after_import
from devfix.runtime.fastforward import instrument
from devfix.runtime.lift.rewrite import lifted
from devfix.runtime.notebook.cells import CellCompiler
from devfix.source.ipynb import Cell, read_cells
from devfix.source.magics import written_module
from devfix.trace.records import SourceFile
from devfix.trace.settings import Settings


def run(path: str) -> None:
    """A cell's error ends the run, as in a script. Reading the file gives its patched text, if any."""
    settings = startup.settings()
    if settings is None:
        raise DevfixError("a notebook can only be run through the devfix command")
    file = os.path.realpath(path)
    name = Path(os.path.relpath(file, os.path.realpath(settings.root))).as_posix()
    is_own = not name.startswith("../")
    cells = read_cells(Path(file))
    lifts = settings.lift and not settings.plain
    if lifts:
        callers.files.update(f"{file}#{cell.number}" for cell in cells)
    elif is_own:
        after_import("torch", functools.partial(_register, cells, file, name))
    os.chdir(os.path.dirname(path) or ".")
    with tempfile.TemporaryDirectory() as profile:
        shell = _shell(profile)
        shell.compile = compiler = CellCompiler(shell.compile)
        writer = _FileWriter(shell)
        for cell in cells:
            if "skip-execution" in cell.tags:
                continue
            filename = f"{file}#{cell.number}"
            rewrite = functools.partial(_rewrite, settings, f"{name}#{cell.number}" if is_own else "", lifts)
            compiler.begin(cell.text, filename=filename, rewrite=rewrite)
            is_module = is_own and settings.shadow_folder and written_module(cell.text)
            writer.heading = written_modules.heading(name, cell.number, cell.text) if is_module else ""
            shell.failure = None
            result = shell.run_cell(cell.text, store_history=True)
            error = shell.failure or result.error_before_exec or result.error_in_exec
            if error and "raises-exception" not in cell.tags:
                raise _from_cell(error, filename)


class _FileWriter:
    """Takes the place of `%%writefile`."""

    def __init__(self, shell: Any) -> None:
        self.heading = ""
        write = shell.find_cell_magic("writefile")

        def writefile(line: str, cell: str) -> None:
            write(line, self.heading + cell)
            project.disown(os.path.expanduser(write.parser.parse_argstring(line).filename.strip("'\"")))

        # `%%file` looks it up by this name.
        shell.register_magic_function(writefile, "cell")


def _rewrite(settings: Settings, path: str, lifts: bool, tree: ast.Module) -> ast.Module:
    """`path` is empty for a notebook outside the project."""
    if path and settings.fast_forward:
        instrument(tree, path)
    if lifts:
        return lifted(tree)
    is_lone = len(tree.body) == 1
    if path and settings.records_lines:
        match lines.add_probes(tree, path).body:
            # `%time` treats an expression that stands alone in its own way. A probe gives None.
            case [ast.Expr(probe), ast.Expr(value) as statement] if is_lone:
                statement.value = ast.copy_location(ast.BoolOp(ast.Or(), [probe, value]), value)
                tree.body = [statement]
    return tree


def _register(cells: list[Cell], file: str, name: str, _torch: ModuleType) -> None:
    from devfix.runtime import install

    if current := install.current():
        for cell in cells:
            path = f"{name}#{cell.number}"
            current.recorder.project.register(f"{file}#{cell.number}", path, cell.text)
            # Also a cell that calls nothing, since it may hold the imports, or a function that never runs.
            current.recorder.emit(SourceFile(path, hashlib.sha256(cell.text.encode()).hexdigest()))


def _shell(profile: str) -> Any:
    try:
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config
    except ImportError:
        raise DevfixError(f"notebooks need IPython: run `{sys.executable} -m pip install ipython`") from None

    class Shell(InteractiveShell):
        is_run_by_devfix = True
        failure: BaseException | None = None
        system = InteractiveShell.system_raw

        def showtraceback(self, *_: Any, **__: Any) -> None:
            # Kept here, since `%%capture` would swallow it.
            self.failure = self.failure or sys.exception()

        def showsyntaxerror(self, *_: Any, **__: Any) -> None:
            self.showtraceback()

        def showindentationerror(self) -> None:
            self.showtraceback()

        def enable_gui(self, gui: Any = None) -> None:
            """`%matplotlib` asks for an event loop, and there is no screen."""

        def ask_exit(self) -> None:
            raise SystemExit

        def init_virtualenv(self) -> None:
            """The interpreter's own packages are the ones to use."""

    config = Config({"HistoryManager": {"enabled": False}})
    return Shell.instance(config=config, ipython_dir=profile, display_page=True, colors="nocolor")


def _from_cell(error: BaseException, filename: str) -> BaseException:
    entry = error.__traceback__
    while entry is not None and entry.tb_frame.f_code.co_filename != filename:
        entry = entry.tb_next
    if entry is None and isinstance(error, SyntaxError):
        if type(error).__name__.startswith("_"):
            error = SyntaxError(*error.args)  # Python 3.13 has a private kind for an unfinished cell.
        error.add_note(f"in {filename}")
    return error.with_traceback(entry)

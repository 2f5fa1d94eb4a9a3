"""`%load_ext devfix`: when a cell fails on a device mismatch, explains it and shows the cell fixed."""

import functools
from pathlib import Path
from typing import Any

from rich.console import Console

from devfix.common.errors import DevfixError
from devfix.findings.model import Report
from devfix.launch.options import Options
from devfix.pipeline import plan
from devfix.report.text import print_finding
from devfix.runtime import install
from devfix.runtime.notebook.cells import CellCompiler
from devfix.source.patching import apply_edits, read_source
from devfix.source.patching.edits import by_path
from devfix.source.text import Source
from devfix.trace.model import Trace
from devfix.trace.records import Mismatch, Record, SourceFile
from devfix.trace.settings import Settings

_NOTEBOOK = "In.ipynb"


class _Extension:
    """Tracing cannot be undone, so one of these lasts as long as the process."""

    def __init__(self) -> None:
        self._root = Path.cwd().resolve()
        self._session = install.start(Settings(str(self._root)))
        self._session.recorder.on_record = self._recorded
        self._context: list[Record] = []
        self._mismatches: list[Mismatch] = []
        self._cells: dict[str, Source] = {}
        self._unsafe = False

    def attach(self, shell: Any) -> None:
        self._compiler = shell.compile = CellCompiler(shell.compile)
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self._after_cell)
        shell.register_magic_function(self._set_options, magic_name="devfix")
        devices = "virtual GPUs" if self._session.virtual else "the real GPUs"
        print(f"devfix is watching the cells that run from now on, on {devices}.")

    def detach(self, shell: Any) -> None:
        shell.compile = self._compiler.original
        shell.events.unregister("pre_run_cell", self._before_cell)
        shell.events.unregister("post_run_cell", self._after_cell)

    def _set_options(self, line: str) -> None:
        """`%devfix --unsafe` also takes unsafe fixes from now on, and `%devfix` only safe ones."""
        if line.split() not in ([], ["--unsafe"]):
            print(f"devfix: %devfix takes --unsafe or nothing, not {line!r}")
            return
        self._unsafe = bool(line.split())
        print(f"devfix takes {'unsafe fixes too' if self._unsafe else 'only safe fixes'}.")

    def _recorded(self, record: Record) -> None:
        if isinstance(record, Mismatch):
            self._mismatches.append(record)
        else:
            self._context.append(record)

    def _before_cell(self, info: Any) -> None:
        # `%%capture` runs its body as a cell inside the cell.
        if self._compiler.is_running_cell():
            return
        self._mismatches.clear()
        self._compiler.begin(info.raw_cell, on_filename=functools.partial(self._register, info.raw_cell))

    def _register(self, text: str, filename: str, number: int) -> None:
        path = f"{_NOTEBOOK}#{number}"
        self._cells[path] = Source(text)
        self._session.recorder.project.register(filename, path, text)

    def _after_cell(self, result: Any) -> None:
        if self._compiler.is_running_cell():
            return
        self._compiler.end()
        failed = result is not None and not result.success
        if failed and result.error_in_exec:
            self._session.recorder.failed(result.error_in_exec)
        # One that was raised in a cell that went on was caught on purpose.
        mismatches = [each for each in self._mismatches if failed or each.action == "healed"]
        self._mismatches.clear()
        if mismatches:
            try:
                self._show(self._plan(Trace([*self._context, *mismatches])))
            except DevfixError as error:
                print(f"devfix: {error}")

    def _plan(self, trace: Trace) -> Report:
        paths = {file.path for file in trace.all(SourceFile)}
        sources = {path: self._cells.get(path) or read_source(self._root, path) for path in paths}
        return plan(trace, sources, Options(self._root, self._root, unsafe=self._unsafe))

    def _show(self, report: Report) -> None:
        console = Console(force_jupyter=False, highlight=False)
        for finding in report.findings:
            print_finding(console, finding, report.sources)
        edits = (
            edit
            for finding in report.findings
            if finding.fix and finding.fix.is_allowed(unsafe=self._unsafe)
            for edit in finding.fix.edits
        )
        for path, group in by_path(edits).items():
            if path in self._cells:
                print(f"\nCell {path.rpartition('#')[2]} with the fix (not verified: nothing was rerun):")
                print(apply_edits(self._cells[path], group).strip("\n"))


_extension: _Extension | None = None


def load_ipython_extension(shell: Any) -> None:
    global _extension
    _extension = _extension or _Extension()
    _extension.attach(shell)


def unload_ipython_extension(shell: Any) -> None:
    if _extension:
        _extension.detach(shell)

"""Compiles the project's files for this run: patched, lifted, with line probes and loops that can be cut.

The patched text itself comes through `open`, from the shadow. This module keeps bytecode caches out of the
way, and covers the main script, which Python would read without `open`.
"""

import ast
import io
import os
import runpy
import sys
from collections.abc import Callable
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from devfix.runtime import callers, lines, sandbox
from devfix.runtime.boot.kept_code import built_once
from devfix.runtime.core import patches
from devfix.runtime.core.faults import drop_own_frame
from devfix.runtime.core.import_hooks import after_import
from devfix.runtime.lift.rewrite import lifted
from devfix.runtime.project import OWN_FOLDER, Project
from devfix.trace.settings import Settings


def install(settings: Settings, *, with_script: bool = True, launched: str = "") -> None:
    """`launched` is the script that Python was started with. A fork may have put another in `sys.argv`."""
    compiler = _Compiler(settings)
    if settings.patched or settings.records_lines or settings.lift:
        _hook_loaders(compiler)
        after_import("_pytest.assertion.rewrite", lambda module: _hook_pytest(module, compiler))
    script = sys.argv[0]
    launched = launched or script
    is_script = with_script and script not in ("-c", "-m", "-") and os.path.isfile(script)
    if (
        is_script
        and (launched != script or compiler.changes(script) or sandbox.readable(script) != script)
        and not _is_binary(script)
    ):
        _take_over_script(compiler, script, launched)


class _Compiler:
    def __init__(self, settings: Settings) -> None:
        self._cuts_loops = settings.fast_forward
        self._records_lines = settings.records_lines
        self._lifts = settings.lift and not settings.plain
        self._code_folder = settings.code_folder
        self._project = Project(settings.root)
        self._patched = {os.path.realpath(os.path.join(settings.root, path)) for path in settings.patched}

    def changes(self, filename: str) -> bool:
        is_patched = self._patched and self._project.real_path(filename) in self._patched
        return bool(is_patched or self._recorded_path(filename) or self._is_caller(filename))

    def compile(self, source: bytes, filename: str, mode: str = "exec") -> CodeType:
        if self._is_caller(filename):
            return self._compile_caller(source, filename)
        if path := self._recorded_path(filename):
            from devfix.runtime.boot.code_cache import compile_instrumented

            return compile_instrumented(
                source, filename, path, self._code_folder, cuts_loops=self._cuts_loops
            )
        code: CodeType = compile(source, filename, mode, dont_inherit=True)
        return code

    def rewrite_test(self, tree: ast.Module, filename: str) -> None:
        """For a file that pytest compiles."""
        if self._is_caller(filename):
            lifted(tree)
        elif path := self._recorded_path(filename):
            lines.add_probes(tree, path)

    def rewritten_once(self, file: Path, way: tuple[object, ...], rewrite: Callable[[], Any]) -> Any:
        """What pytest compiles. No run writes bytecode, so each would rewrite its plugins and tests anew.

        Of pytest's pair, only the code is kept: the stamp for a .pyc is a `stat_result` in older versions.
        """
        if not self._code_folder:
            return rewrite()
        name = str(file)
        ours = name, self._is_caller(name), self._recorded_path(name)
        return None, built_once(self._code_folder, file.read_bytes(), (*ours, *way), lambda: rewrite()[1])

    def _is_caller(self, filename: str) -> bool:
        return self._lifts and not self._project.path_of(filename) and filename in callers.files

    def _compile_caller(self, source: bytes, filename: str) -> CodeType:
        tree = ast.parse(source, filename)
        if self._cuts_loops and (path := self._project.locate(filename)):
            from devfix.runtime.fastforward import instrument

            instrument(tree, path)
        return compile(lifted(tree), filename, "exec", dont_inherit=True)

    def _recorded_path(self, filename: str) -> str:
        return self._project.path_of(filename) if self._records_lines else ""


def _hook_loaders(compiler: _Compiler) -> None:
    get_cached_code = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        try:
            filename = os.fspath(self.get_filename(fullname))
            if compiler.changes(filename):
                return compiler.compile(self.get_data(filename), filename)
            return get_cached_code(self, fullname)
        except SyntaxError as error:
            error.__traceback__ = None
            raise

    patches.replace(SourceFileLoader, get_code=get_code)
    # A global that hides the builtin. `run_path` is how multiprocessing's spawn loads the main script.
    patches.replace(runpy, compile=compiler.compile)


def _hook_pytest(module: ModuleType, compiler: _Compiler) -> None:
    """After pytest has rewritten the assertions, so that their messages show the test's own code."""

    def rewrite(
        _result: None, _earlier: None, tree: ast.Module, _source: bytes, file: Any = "", *_: Any
    ) -> None:
        if file:
            compiler.rewrite_test(tree, str(file))

    patches.observe(module, "rewrite_asserts", rewrite)

    @patches.around("_rewrite_test", module)
    def rewrite_test(original: patches.Function, file: Path, config: Any) -> Any:
        way = module.PYTEST_TAG, config.getini("enable_assertion_pass_hook")
        return compiler.rewritten_once(file, way, lambda: original(file, config))

    # pytest's cache must neither give us plain code nor give a plain run ours.
    @patches.around("_read_pyc", module)
    def read(original: patches.Function, source: Path, *args: Any) -> Any:
        if str(source).startswith(OWN_FOLDER):
            # As a plugin devfix would be rewritten too, for assertions that no test reports.
            return SourceFileLoader(source.stem, str(source)).get_code(source.stem)
        return None if compiler.changes(str(source)) else original(source, *args)

    @patches.around("_write_pyc", module)
    def write(original: patches.Function, state: Any, code: Any, stamp: Any, *args: Any) -> Any:
        if stamp is None or compiler.changes(code.co_filename):
            return False
        return original(state, code, stamp, *args)


def _is_binary(script: str) -> bool:
    """A zip application or bytecode, which Python loads by other means."""
    if script.endswith((".py", ".pyc")):
        return script.endswith(".pyc")
    import zipfile

    return zipfile.is_zipfile(script)


def _take_over_script(compiler: _Compiler, script: str, launched: str) -> None:
    """Claim the script as an importable folder, for which Python calls `runpy._run_module_as_main`."""
    filename = os.path.join(os.getcwd(), script)
    run_module = vars(runpy)["_run_module_as_main"]

    def claim(path: str) -> FileFinder:
        if not path.endswith(launched):
            raise ImportError(path)
        return FileFinder(path)

    def run_script(*_: object) -> None:
        patches.replace(runpy, _run_module_as_main=run_module)
        sys.path_hooks.remove(claim)
        del sys.path_importer_cache[sys.path.pop(0)]
        if not sys.flags.safe_path:
            sys.path.insert(0, os.path.dirname(os.path.realpath(filename)))
        namespace = vars(sys.modules["__main__"])
        namespace.update(
            __file__=filename, __cached__=None, __loader__=SourceFileLoader("__main__", filename)
        )
        try:
            with io.open_code(filename) as file:
                code = compiler.compile(file.read(), filename)
        except SyntaxError as error:
            error.__traceback__ = None
            raise
        try:
            exec(code, namespace)
        except BaseException as error:
            drop_own_frame(error)
            raise

    sys.path_hooks.insert(0, claim)
    patches.replace(runpy, _run_module_as_main=run_script)

"""Under `--lift`, rewrites the caller's files as pytest reads them, and follows the tests."""

import ast
import os
from pathlib import Path
from types import ModuleType
from typing import Any

from devfix.runtime import callers
from devfix.runtime.boot import seeding
from devfix.runtime.core import patches
from devfix.runtime.core.import_hooks import after_import
from devfix.runtime.lift import hooks
from devfix.runtime.lift.rewrite import lifted
from devfix.runtime.lift.suites import pytest_plugin, tests
from devfix.runtime.project import Project
from devfix.trace.settings import Settings


def install(settings: Settings) -> None:
    tests.follow(settings, seeding.start_as if settings.compare else patches.nothing)
    after_import("_pytest.config", _join_pytest)
    if settings.plain:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    else:
        callers.look_for_callers()
        hooks.use(hooks.Hooks())
        after_import("_pytest.assertion.rewrite", lambda module: _rewrite_too(module, Project(settings.root)))


def _join_pytest(module: ModuleType) -> None:
    def register(config: Any, *_: Any, **__: Any) -> None:
        config.pluginmanager.register(pytest_plugin())

    patches.observe(module, "get_config", register)


def _rewrite_too(module: ModuleType, project: Project) -> None:
    """After pytest has rewritten the assertions, so that their messages show the test's own code."""

    def is_caller(file: Path | str) -> bool:
        return callers.is_caller(str(file), project.locate(str(file)))

    def rewrite(
        _result: None, _earlier: None, tree: ast.Module, _source: bytes, file: Any = "", *_: Any
    ) -> None:
        if file and is_caller(file):
            lifted(tree)

    patches.observe(module, "rewrite_asserts", rewrite)

    # pytest's cache must neither give us plain code nor give a plain run ours.
    @patches.around("_read_pyc", module)
    def read(original: patches.Function, source: Path, *args: Any) -> Any:
        return None if is_caller(source) else original(source, *args)

    @patches.around("_write_pyc", module)
    def write(original: patches.Function, state: Any, code: Any, *args: Any) -> Any:
        return False if is_caller(code.co_filename) else original(state, code, *args)

"""Under `--lift`, tells the caller's files from the library's, and follows the tests."""

import os
from types import ModuleType
from typing import Any

from devfix.runtime import callers
from devfix.runtime.boot import seeding
from devfix.runtime.core import patches
from devfix.runtime.core.import_hooks import after_import
from devfix.runtime.lift import hooks
from devfix.runtime.lift.suites import pytest_plugin, tests
from devfix.trace.settings import Settings


def install(settings: Settings) -> None:
    tests.follow(settings, seeding.start_as if settings.compare else patches.nothing)
    after_import("_pytest.config", _join_pytest)
    if settings.plain:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    else:
        callers.look_for_callers()
        hooks.use(hooks.Hooks())


def _join_pytest(module: ModuleType) -> None:
    def register(config: Any, *_: Any, **__: Any) -> None:
        config.pluginmanager.register(pytest_plugin())

    patches.observe(module, "get_config", register)

"""Follows pytest and unittest from test to test, and leaves out the tests that this run does not need."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Generator
from types import ModuleType
from typing import TYPE_CHECKING, Any

from devfix.runtime import callers
from devfix.runtime.core import patches
from devfix.runtime.core.import_hooks import after_import
from devfix.trace.files import PartWriter
from devfix.trace.records import Lines, Mismatch, SuiteTest
from devfix.trace.settings import Settings

if TYPE_CHECKING:
    from devfix.runtime.record import Recorder

_SUITE_VARIABLE = "DEVFIX_IN_TEST"
"""Set while a test runs. A suite that a test starts is a part of that test."""


class Tests:
    def __init__(self) -> None:
        self.recorder: Recorder | None = None
        self.has_named_gpu = False
        """Whether this test has itself put something on the GPU that is lifted to."""
        self.only: set[str] | None = None
        self.is_recording = False
        self.running: str | None = None
        self.is_ignored: Callable[[Mismatch], bool] | None = None
        """Where a bug would raise, tells those that the project has asked not to hear of."""
        self._seed = 0
        self._writer = PartWriter("")
        self._on_start: Callable[[str], None] = patches.nothing

    def follow(self, settings: Settings, on_start: Callable[[str], None]) -> None:
        self._writer, self._on_start = PartWriter(settings.parts_folder), on_start
        self._seed = settings.seed
        self.is_recording = bool(settings.parts_folder) and _SUITE_VARIABLE not in os.environ
        if settings.tests_file and self.is_recording:
            with open(settings.tests_file, encoding="utf-8") as file:
                self.only = set(json.load(file))
        after_import("unittest.case", _follow_unittest)
        after_import("unittest.result", _follow_unittest_fixtures)

    def begin(self, name: str) -> None:
        self.running, self.has_named_gpu = name, False
        if self.is_recording:
            os.environ[_SUITE_VARIABLE] = "1"
            self._on_start(f"{name} {self._seed}" if self._seed else name)
        if self.recorder:
            self.recorder.reached.clear()
            self.recorder.confirmed.clear()
            self.recorder.last_failure = None

    def end(self) -> None:
        name, self.running = self.running, None
        if name is None or not self.is_recording:
            return
        os.environ.pop(_SUITE_VARIABLE, None)
        numbers: dict[str, set[int]] = defaultdict(set)
        mismatches: list[str] = []
        error = ""
        if recorder := self.recorder:
            if (crash := recorder.last_failure) and crash.frames:
                error = f"at {crash.frames[0].span.path}:{crash.frames[0].span.line} with {crash.error}"
            mismatches = sorted(recorder.confirmed)
            for span in [recorder.spans[key] for key in tuple(recorder.reached)]:
                numbers[span.path].update(range(span.line, span.end_line + 1))
        reached = tuple(Lines(path, tuple(sorted(numbers[path]))) for path in sorted(numbers))
        self._writer.write(SuiteTest(name, False, reached, tuple(mismatches), error))

    def report(self, name: str, *, failed: bool, is_unloaded: bool = False) -> None:
        """The outcome may be known later than the test's end, and in another process."""
        if self.is_recording:
            self._writer.write(SuiteTest(name, failed, is_unloaded=is_unloaded))


tests = Tests()


def pytest_plugin() -> object:
    """To be registered by hand, since the program's interpreter need not have devfix installed."""
    import pluggy

    outermost = pluggy.HookimplMarker("pytest")(hookwrapper=True, tryfirst=True)
    outermost(_PytestPlugin.pytest_runtest_setup)
    outermost(_PytestPlugin.pytest_runtest_teardown)
    return _PytestPlugin()


class _PytestPlugin:
    """Any plugin may take over the loop or the protocol, so neither is relied on.

    Whoever runs a test must set it up and tear it down, and pytest's status counts only what is logged.
    """

    def __init__(self) -> None:
        self._is_inside_test = tests.running is not None

    def pytest_configure(self, config: Any) -> None:
        if tests.is_recording:
            # A test that fails anyway must not hide the rest.
            config.option.maxfail = 0
            config.option.continue_on_collection_errors = True

    def pytest_pycollect_makemodule(self, module_path: Any) -> None:
        if module_path.name != "__init__.py":
            callers.files.add(str(module_path))

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed and not self._is_inside_test:
            tests.report(report.nodeid, failed=True, is_unloaded=True)

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if tests.only is not None and not self._is_inside_test:
            items[:] = [item for item in items if item.nodeid in tests.only]

    def pytest_runtest_setup(self, item: Any) -> Generator[None, Any, None]:
        if not self._is_inside_test:
            tests.end()
            tests.begin(item.nodeid)
        yield

    def pytest_runtest_teardown(self) -> Generator[None, Any, None]:
        yield
        if not self._is_inside_test:
            tests.end()

    def pytest_runtest_logreport(self, report: Any) -> None:
        if (report.failed or report.when == "call") and not self._is_inside_test:
            tests.report(report.nodeid, failed=report.failed)


def _follow_unittest(module: ModuleType) -> None:
    def failures(result: Any) -> int:
        return len(getattr(result, "failures", ())) + len(getattr(result, "errors", ()))

    @patches.around("run", module.TestCase)
    def run(original: patches.Function, case: Any, result: Any = None) -> Any:
        if tests.running is not None or result is None:
            return original(case, result)
        if tests.only is not None and case.id() not in tests.only:
            return result
        earlier = failures(result)
        if tests.is_recording:
            result.failfast = False
        tests.begin(case.id())
        try:
            return original(case, result)
        finally:
            tests.end()
            # unittest stands in for a module that it cannot import with a test of its own, which fails.
            is_unloaded = type(case).__module__ == "unittest.loader"
            if failures(result) > earlier:
                tests.report(case.id(), failed=True, is_unloaded=is_unloaded)


def _follow_unittest_fixtures(module: ModuleType) -> None:
    """An error in `setUpClass` or `setUpModule` comes outside any test."""

    def failed(_result: Any, fixture: Any, *_: Any) -> None:
        if tests.running is None:
            tests.report(fixture.id(), failed=True)

    patches.observe(module.TestResult, "addError", before=failed)

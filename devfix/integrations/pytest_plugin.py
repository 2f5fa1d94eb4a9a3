"""`pytest --devfix-gpus N` and `pytest --devfix-lift`. Every run loads this, so it imports little."""

import argparse
import os
from types import ModuleType

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("devfix").addoption(
        "--devfix-gpus",
        type=_count,
        metavar="N",
        help="run on N virtual GPUs, where a device mismatch raises as it does on CUDA",
    )
    parser.getgroup("devfix").addoption(
        "--devfix-lift",
        action="store_true",
        help="run CPU-only tests as a GPU user would, and fail those that meet a device bug in the library",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    gpus, lift = early_config.known_args_namespace.devfix_gpus, early_config.known_args_namespace.devfix_lift
    if lift and gpus == 0:
        raise pytest.UsageError("--devfix-lift puts tensors on a GPU, so it does not go with --devfix-gpus 0")
    if gpus is not None or lift:
        _start(gpus, lift, early_config)
    if lift:
        _honour_ignores(early_config)


def pytest_report_header(config: pytest.Config) -> list[str]:
    gpus = config.getoption("devfix_gpus")
    lines = [] if gpus is None else [f"devfix: {gpus} virtual GPU{'' if gpus == 1 else 's'}"]
    return [*lines, "devfix: the tests are lifted to a GPU"] if config.getoption("devfix_lift") else lines


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of GPUs")
    return int(text)


def _start(gpus: int | None, lift: bool, config: pytest.Config) -> None:
    from devfix.config import find_root
    from devfix.launch import environment
    from devfix.runtime.boot import startup
    from devfix.runtime.core.import_hooks import after_import
    from devfix.trace.settings import SETTINGS_VARIABLE, Settings

    # An xdist worker, or a suite under the devfix command, has its devices already.
    if startup.settings() is not None:
        return
    # Lifting reads `exclude`, whose paths start from the root that `devfix fix` has.
    root = find_root(config.rootpath) if lift else config.rootpath.resolve()
    settings = Settings(str(root), gpus, lift=lift)
    variables = environment.entering(None) | {SETTINGS_VARIABLE: environment.encode(settings)}
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    for name, value in variables.items():
        if os.environ.get(name) != value:
            patch.setenv(name, value)

    if lift:
        from devfix.runtime.boot import lifting, project_code
        from devfix.runtime.lift.suites import pytest_plugin

        lifting.install(settings)
        project_code.install(settings, with_script=False)
        config.pluginmanager.register(pytest_plugin())

    def start_session(_torch: ModuleType) -> None:
        from devfix.runtime import install

        install.start(settings)

    after_import("torch", start_session)


def _honour_ignores(config: pytest.Config) -> None:
    from devfix.common.errors import DevfixError
    from devfix.config import find_root
    from devfix.integrations.ignored_bugs import IgnoredBugs
    from devfix.runtime.boot import startup
    from devfix.runtime.core.import_hooks import after_import
    from devfix.runtime.lift.suites import tests

    started = startup.settings()
    is_gate = not started or (started.lift and not started.parts_folder)
    if not is_gate or (started and started.root != str(find_root(config.rootpath))):
        return  # The devfix command has started this suite, and decides.
    try:
        ignored = IgnoredBugs(config.rootpath)
    except DevfixError as error:
        raise pytest.UsageError(str(error)) from None

    def listen(_torch: ModuleType) -> None:
        assert tests.recorder
        tests.recorder.on_record, tests.is_ignored = ignored.note, ignored.has

    after_import("torch", listen)

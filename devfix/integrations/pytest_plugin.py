"""`pytest --devfix-gpus N` runs a suite on virtual GPUs. Every run loads this, so it imports little."""

import argparse
import os
from pathlib import Path
from types import ModuleType

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("devfix").addoption(
        "--devfix-gpus",
        type=_count,
        metavar="N",
        help="run on N virtual GPUs, where a device mismatch raises as it does on CUDA",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    gpus = early_config.known_args_namespace.devfix_gpus
    if gpus is not None:
        _start(gpus, early_config)


def pytest_report_header(config: pytest.Config) -> str | None:
    gpus = config.getoption("devfix_gpus")
    return None if gpus is None else f"devfix: {gpus} virtual GPU{'' if gpus == 1 else 's'}"


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of GPUs")
    return int(text)


def _start(gpus: int, config: pytest.Config) -> None:
    from devfix.launch import environment
    from devfix.runtime.boot import startup
    from devfix.runtime.core.import_hooks import after_import
    from devfix.trace.settings import SETTINGS_VARIABLE, Settings

    # An xdist worker, or a suite under the devfix command, has its devices already.
    if startup.settings() is not None:
        return
    settings = Settings(str(Path(config.rootpath).resolve()), gpus)
    variables = environment.entering(None) | {SETTINGS_VARIABLE: environment.encode(settings)}
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    for name, value in variables.items():
        if os.environ.get(name) != value:
            patch.setenv(name, value)

    def start_session(_torch: ModuleType) -> None:
        from devfix.runtime import install

        install.start(settings)

    after_import("torch", start_session)

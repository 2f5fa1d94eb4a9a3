"""Keeps a child traced when the program gives it an environment of its own."""

import functools
import os
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from devfix.runtime.boot.exits import drop_own_frame
from devfix.runtime.boot.imports import after_import
from devfix.trace.settings import SETTINGS_VARIABLE

_ENTRY_FOLDER = os.path.join(os.path.dirname(__file__), "path")
_ENV_POSITION = 11


def install() -> None:
    after_import("subprocess", functools.partial(_wrap_popen, os.environ[SETTINGS_VARIABLE]))


def _wrap_popen(settings: str, subprocess: ModuleType) -> None:
    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def __init__(*args: Any, **kwargs: Any) -> None:
        given = kwargs.get("env")
        environment = _traced(os.environ if given is None else given, settings)
        if len(args) <= _ENV_POSITION and (given is not None or environment != os.environ):
            kwargs["env"] = environment
        try:
            start(*args, **kwargs)
        except BaseException as error:
            drop_own_frame(error)
            raise

    subprocess.Popen.__init__ = __init__


def _traced(given: Mapping[Any, Any], settings: str) -> dict[str, Any]:
    environment = {os.fsdecode(name): value for name, value in given.items()}
    environment.setdefault(SETTINGS_VARIABLE, settings)
    search_path = os.fsdecode(environment.get("PYTHONPATH", ""))
    entries = search_path.split(os.pathsep) if search_path else []
    others = [entry for entry in entries if entry != _ENTRY_FOLDER]
    environment["PYTHONPATH"] = os.pathsep.join([_ENTRY_FOLDER, *others])
    return environment

"""Loads the `codemods` package by its location, since the user's project may have one of that name."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["codemods"]


def _load(name: str) -> ModuleType:
    package = Path(__file__).parents[1]
    installed, in_checkout = package / "_codemods", package.parent / "codemods"
    folder = installed if installed.is_dir() else in_checkout
    spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    import codemods
else:
    codemods = _load("devfix._codemods")

"""Which folders hold other people's code. It needs only the standard library, so the runtime shares it."""

import os
import re
from pathlib import Path

_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_VENDORED = re.compile(r"(?i)_?(vendor(ed)?|(third|3rd)[-_]?part(y|ies)|extern(als?)?|submodules)")


def is_in_packages(path: Path) -> bool:
    return not _PACKAGE_FOLDERS.isdisjoint(path.parts)


def is_installed(folder: Path) -> bool:
    """Whether it is a virtual environment, or holds installed packages."""
    return folder.name in _PACKAGE_FOLDERS or any(
        os.path.exists(folder / marker) for marker in _ENVIRONMENT_MARKERS
    )


def is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git")


def is_vendored(folder: Path) -> bool:
    """For a folder below the root: whether it is a copy of another project."""
    return bool(_VENDORED.fullmatch(folder.name)) or is_repository(folder)

"""The checkpoints that the first run saved, for a setting such as `--resume PATH`."""

import os
from pathlib import Path

from devfix.trace.settings import UPPER_FOLDER

_SUFFIXES = (".pt", ".pth", ".ckpt", ".tar", ".safetensors", ".bin", ".pkl")
_MOST = 2


def has_files(shadow: Path) -> bool:
    return any(names for _, _, names in os.walk(shadow / UPPER_FOLDER))


def checkpoints_in(shadow: Path, cwd: Path) -> list[str]:
    """As the program would name them, and then a folder that holds one."""
    top = shadow / UPPER_FOLDER / cwd.resolve().relative_to("/")
    files = [
        Path(folder, name) for folder, _, names in os.walk(top) for name in names if name.endswith(_SUFFIXES)
    ]
    # One to resume from also holds the optimizer's state.
    found = [each.relative_to(top) for each in sorted(files, key=lambda each: (-each.lstat().st_size, each))]
    return [*map(str, found[:_MOST]), *(str(each.parent) for each in found[:1] if each.parent.name)]

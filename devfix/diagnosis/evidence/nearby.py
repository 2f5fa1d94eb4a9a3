"""Reads the Python files that did not run but lie near those that did, since they may call the same code."""

import contextlib
import itertools
from collections.abc import Collection, Iterator
from importlib.util import decode_source
from pathlib import Path

MAX_FILES = 300
_MAX_BYTES = 2**19
_MAX_ENTRIES = 2000
"""Of one folder, which may hold a data set."""


def nearby_files(root: Path, traced: Collection[str]) -> dict[str, str]:
    """By path: the files beside the traced ones, then those in the root and in its folders."""
    beside = sorted({(root / path).parent for path in traced})
    below = (each for each in _entries(root) if each.is_dir() and not each.is_symlink())
    folders = dict.fromkeys([*beside, root, *itertools.islice(below, MAX_FILES)])
    files = (each for folder in folders for each in _entries(folder) if each.suffix == ".py")
    texts = {}
    for file in itertools.islice(files, MAX_FILES):
        with contextlib.suppress(OSError, SyntaxError, ValueError):
            path = file.relative_to(root).as_posix()
            if (
                path not in traced
                and path.isprintable()
                and file.is_file()
                and file.stat().st_size <= _MAX_BYTES
            ):
                texts[path] = decode_source(file.read_bytes())
    return texts


def _entries(folder: Path) -> Iterator[Path]:
    with contextlib.suppress(OSError):
        yield from sorted(
            each for each in itertools.islice(folder.iterdir(), _MAX_ENTRIES) if each.name[0] != "."
        )

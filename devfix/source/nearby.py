"""Reads the Python files that did not run but lie near those that did, since they may call the same code."""

import contextlib
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from importlib.util import decode_source
from pathlib import Path, PurePosixPath

from devfix.source.patching import is_cell, split_cell

MAX_FILES = 300
_MAX_BYTES = 2**19
_MAX_ENTRIES = 2000
"""Of one folder, which may hold a data set."""
_IMPORT = re.compile(r"^[ \t]*(?:from|import)[ \t]+(.*)", re.MULTILINE)
_BARE_IMPORT = re.compile(r"^import (\w+)\s*$", re.MULTILINE)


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


def linked_files(texts: Mapping[str, str]) -> dict[str, frozenset[str]]:
    """For each file, the group that is joined to it by imports whose names are used."""
    by_name = defaultdict(list)
    for path in texts:
        for part in split_cell(path)[0].rpartition(".")[0].split("/"):
            by_name[part].append(path)
    groups = {path: {path} for path in texts}
    for path, text in texts.items():
        imported = {word for line in _IMPORT.findall(text) for word in re.findall(r"\w+", line)}
        unused = {name for name in _BARE_IMPORT.findall(text) if f"{name}." not in text}
        own_notebook = [PurePosixPath(split_cell(path)[0]).stem] if is_cell(path) else []
        for other in (
            each for name in (*(imported - unused), *own_notebook) for each in by_name.get(name, ())
        ):
            if groups[other] is not groups[path]:
                groups[path] |= groups[other]
                groups |= dict.fromkeys(groups[other], groups[path])
    return {path: frozenset(group) for path, group in groups.items()}


def _entries(folder: Path) -> Iterator[Path]:
    with contextlib.suppress(OSError):
        yield from sorted(
            each for each in itertools.islice(folder.iterdir(), _MAX_ENTRIES) if each.name[0] != "."
        )

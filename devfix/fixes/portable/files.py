"""Reads the files that are the project's own: not its tests, and no one else's code."""

import ast
import contextlib
import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from devfix.analysis.code import last_name
from devfix.analysis.parsing import parse_source
from devfix.common.errors import DevfixError
from devfix.fixes.portable.config_files import PARSERS
from devfix.source.ipynb import read_cells
from devfix.source.patching import read_source, split_cell
from devfix.source.text import Source

_CODE = (".py", ".ipynb")
_SUFFIXES = (*_CODE, *PARSERS)
_INSTALLED = re.compile(r"\..*|(site|dist)-packages|node_modules|__pycache__")
_NOT_SETTINGS = re.compile(r"(^|/)(\.|tests/)")
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_VENDORED = re.compile(r"(?i)_?(vendor(ed)?|(third|3rd)[-_]?part(y|ies)|extern(als?)?|submodules)")
_NAMED_LIKE_A_TEST = re.compile(r"(^|/)(test(ing)?/|tests?(_\w*)?\.py$)|_tests?\.py$")
_IMPORTS_A_TEST_RUNNER = re.compile(r"^\s*(import|from) (pytest|unittest|absl\.testing)\b", re.MULTILINE)


@dataclass
class Files:
    sources: dict[str, Source] = field(default_factory=dict)
    vendored: set[str] = field(default_factory=set)
    """The folders whose files are read to understand the others, and never rewritten."""
    outside: set[str] = field(default_factory=set)
    """The files and folders beside the way from the root to the folder that is searched."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """With the reason."""
    configs: list[str] = field(default_factory=list)
    """The files that may hold settings. They are read only when one is looked for."""


def read_project(root: Path, traced: Mapping[str, Source], folder: Path) -> Files:
    """A file that ran counts even if git ignores it, and keeps the text that ran. So does all of `folder`."""
    listed = {*_listed(root), *(_walked(root, folder) if _is_ignored(root, folder) else ())}
    configs = (each for each in listed if not each.endswith(_CODE))
    files = Files(configs=sorted(each for each in configs if not _NOT_SETTINGS.search(each)))
    for path in sorted(each for each in listed if each.endswith(_CODE) and _is_own(root, each)):
        try:
            files.sources |= _sources_in(root, path)
        except DevfixError as error:
            files.unreadable[path] = str(error)
    files.sources = {
        path: source for path, source in (files.sources | dict(traced)).items() if not _is_test(path, source)
    }
    files.unreadable = {path: why for path, why in files.unreadable.items() if not _is_test(path, Source(""))}
    paths = {PurePosixPath(split_cell(path)[0]) for path in (*files.sources, *files.unreadable)}
    folders = {each for path in paths for each in path.parents[:-1]}
    inner = PurePosixPath(folder.relative_to(root).as_posix())
    files.outside = {
        str(each)
        for each in paths | folders
        if each.parent in inner.parents and not inner.is_relative_to(each)
    }
    files.vendored = {
        str(each) for each in folders if _VENDORED.fullmatch(each.name) or (root / each / ".git").exists()
    }
    return files


def _listed(root: Path) -> list[str]:
    """git knows what is generated, and need not look through a data set that it ignores."""
    if (root / ".git").exists():
        command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            names = subprocess.run(command, cwd=root, capture_output=True, check=True).stdout
            return sorted({each for each in os.fsdecode(names).split("\0") if each.endswith(_SUFFIXES)})
    return sorted(_walked(root, root))


def _is_ignored(root: Path, folder: Path) -> bool:
    if folder == root or not (root / ".git").exists():
        return False
    # The slash lets `folder/*` match too.
    command = ["git", "check-ignore", "-q", "--no-index", f"./{folder.relative_to(root).as_posix()}/"]
    with contextlib.suppress(OSError):
        return subprocess.run(command, cwd=root, capture_output=True, check=False).returncode == 0
    return False


def _walked(root: Path, top: Path) -> Iterator[str]:
    for folder, inner, names in os.walk(top):
        inner[:] = [
            each
            for each in inner
            if not _is_installed(Path(folder, each)) and not os.path.exists(Path(folder, each, ".git"))
        ]
        yield from (
            Path(folder, each).relative_to(root).as_posix() for each in names if each.endswith(_SUFFIXES)
        )


def _is_own(root: Path, path: str) -> bool:
    """A link's target is listed under its own name, if it is the project's."""
    file, folders = root / path, PurePosixPath(path).parents[:-1]
    is_plain = os.path.isfile(file) and not file.is_symlink() and not file.name.startswith(".")
    return is_plain and not any(_is_installed(root / each) for each in folders)


def _is_installed(folder: Path) -> bool:
    return bool(_INSTALLED.fullmatch(folder.name)) or any(
        os.path.exists(folder / marker) for marker in _ENVIRONMENT_MARKERS
    )


def _sources_in(root: Path, path: str) -> dict[str, Source]:
    if path.endswith(".py"):
        return {path: read_source(root, path)}
    try:
        return {f"{path}#{cell.number}": Source(cell.text) for cell in read_cells(root / path)}
    except DevfixError as error:
        if str(error).endswith("not Python"):
            return {}
        raise


def _is_test(path: str, source: Source) -> bool:
    """In a research repository `test.py` and `test_imagenet.py` evaluate a model, so a name is not enough."""
    parts = PurePosixPath(path).parts
    if "tests" in parts[:-1] or parts[-1] == "conftest.py":
        return True
    if not _NAMED_LIKE_A_TEST.search(path):
        return False
    tree = parse_source(path, source.text) or ast.Module([], [])
    tests = {
        each.name for each in tree.body if isinstance(each, ast.FunctionDef) and each.name[:5] == "test_"
    }
    is_called = any(isinstance(each, ast.Name) and last_name(each) in tests for each in ast.walk(tree))
    return bool(_IMPORTS_A_TEST_RUNNER.search(source.text)) or (bool(tests) and not is_called)

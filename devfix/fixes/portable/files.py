"""Reads the files that `--portable` searches, and tells which of them it must not rewrite."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from devfix.fixes.portable.config_files import PARSERS
from devfix.source.listing import CODE, is_ignored, list_files, read_files
from devfix.source.ownership import is_vendored
from devfix.source.patching import split_cell
from devfix.source.suites import is_test
from devfix.source.text import Source


@dataclass
class Files:
    sources: dict[str, Source]
    unreadable: dict[str, str]
    """With the reason."""
    vendored: set[str]
    """The folders whose files are read to understand the others, and never rewritten."""
    outside: set[str]
    """The files and folders beside the way from the root to the folder that is searched."""
    configs: list[str]
    """The files that may hold settings. They are read only when one is looked for."""


def read_project(root: Path, traced: Mapping[str, Source], folder: Path) -> Files:
    """A file that ran counts even if git ignores it, and keeps the text that ran. So does all of `folder`."""
    inner = PurePosixPath(folder.relative_to(root).as_posix())
    trees = [str(inner)] if folder != root and is_ignored(root, str(inner)) else []
    listed = [
        each for each in list_files(root, (*CODE, *PARSERS), trees=trees).paths if not is_test(each, "")
    ]
    code = read_files(root, (each for each in listed if each.endswith(CODE)))
    sources = {
        path: each for path, each in (code.sources | dict(traced)).items() if not is_test(path, each.text)
    }
    paths = {PurePosixPath(split_cell(path)[0]) for path in (*sources, *code.unread)}
    folders = {each for path in paths for each in path.parents[:-1]}
    return Files(
        sources,
        code.unread,
        vendored={str(each) for each in folders if is_vendored(root / each)},
        outside={
            str(each)
            for each in paths | folders
            if each.parent in inner.parents and not inner.is_relative_to(each)
        },
        configs=[each for each in listed if not each.endswith(CODE)],
    )

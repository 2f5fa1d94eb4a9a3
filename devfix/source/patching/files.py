"""Edits against the files on disk. Every function here refuses a file that changed since it was traced."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from devfix.common.errors import DevfixError
from devfix.source.patching import notebook
from devfix.source.patching.atomic import Change, replace_all
from devfix.source.patching.edits import apply_edits
from devfix.source.patching.reading import read_bytes, real_path, source_in, split_cell
from devfix.source.patching.unified import file_patch
from devfix.source.text import Edit, Source


def patched_files(root: Path, sources: Mapping[str, Source], edits: Iterable[Edit]) -> dict[str, bytes]:
    """The new bytes of each edited file or notebook, under each name that the edits use for it."""
    edits = list(edits)
    after = {change.path: change.after for change in _changes(root, sources, edits)}
    files = sorted({split_cell(edit.path)[0] for edit in edits})
    return {file: after[real_path(root, file)] for file in files}


def unified_patch(root: Path, sources: Mapping[str, Source], edits: Iterable[Edit]) -> bytes:
    return b"".join(file_patch(each.name, each.before, each.after) for each in _changes(root, sources, edits))


def write_files(root: Path, sources: Mapping[str, Source], edits: Iterable[Edit]) -> list[str]:
    """Writes all the files or none, and returns the names of those that it changed."""
    changes = [change for change in _changes(root, sources, edits) if change.before != change.after]
    replace_all(changes)
    return [change.name for change in changes]


def _changes(root: Path, sources: Mapping[str, Source], edits: Iterable[Edit]) -> list[Change]:
    # By real path: git will not patch through a symlink, and two names may be one file.
    by_file: dict[Path, list[Edit]] = {}
    for edit in edits:
        by_file.setdefault(real_path(root, split_cell(edit.path)[0]), []).append(edit)
    return [_change(root, path, sources, by_file[path]) for path in sorted(by_file)]


def _change(root: Path, path: Path, sources: Mapping[str, Source], edits: list[Edit]) -> Change:
    name = path.relative_to(root.resolve()).as_posix()
    before = read_bytes(root, name)
    by_cell: dict[int | None, list[Edit]] = {}
    for edit in edits:
        by_cell.setdefault(split_cell(edit.path)[1], []).append(edit)
    cells: dict[int, str] = {}
    for cell, group in by_cell.items():
        source = source_in(before, name, cell)
        for edit in group:
            if source != sources[edit.path]:
                raise DevfixError(f"{edit.path} has changed since it was traced; run devfix again")
        text = apply_edits(source, [replace(edit, path=group[0].path) for edit in group])
        if cell is None:
            return Change(name, path, before, text.encode(source.encoding))
        cells[cell] = text
    return Change(name, path, before, notebook.replace_cells(before, cells))

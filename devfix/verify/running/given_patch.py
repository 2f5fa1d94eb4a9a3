"""A patch that someone else wrote, in the form that the runs need."""

import dataclasses
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from devfix.common.errors import DevfixError
from devfix.source.ipynb import code_cells
from devfix.source.patching.diff_files import DiffFiles
from devfix.source.patching.differences import edits_by_word
from devfix.source.patching.edits import apply_edits
from devfix.source.patching.reading import source_in
from devfix.source.text import Edit, Source


def read_diff(path: Path) -> bytes:
    # Most likely the patch was forgotten, and this is the program.
    if path.suffix in (".py", ".ipynb", ".sh"):
        raise DevfixError(f"the patch comes before the program, and {path} looks like a program")
    try:
        return path.read_bytes()
    except OSError as error:
        raise DevfixError(f"cannot read the patch {path}: {error.strerror}") from None


class GivenPatch:
    """`files` is what runs. The edits only tell which place in the original each place of it stands for."""

    def __init__(self, diff: bytes, root: Path, cwd: Path) -> None:
        found = DiffFiles(diff, root, cwd)
        self.files = found.after
        self.changes_listing = any(None in (data, found.before(path)) for path, data in self.files.items())
        self.sources: dict[str, Source] = {}
        """The text before the patch or, for a new file or cell, after it."""
        self.edits: list[Edit] = []
        self.old_paths: dict[str, str] = {}
        """Of each file or cell that the patch gives another name or number."""
        self.fault = ""
        """Why a patched file is no Python."""
        for path, data in self.files.items():
            old = found.renamed.get(path, path)
            if data is not None and path.endswith(".ipynb"):
                self._add_cells(old, path, found.before(old), data)
            elif data is not None and _is_python(path, data):
                before = found.before(old)
                self._add(
                    old,
                    path,
                    None if before is None else source_in(before, old, None),
                    source_in(data, path, None),
                )
        # A run is a patched one if it has edits, also where no code changes.
        if not self.edits:
            self._add(path, path, None, Source(""))

    def _add(self, old: str, new: str, before: Source | None, after: Source) -> None:
        self.sources[old] = before or after
        self.edits += list(edits_by_word(old, self.sources[old].text, after.text)) or [Edit(old, 0, 0, "")]
        if old != new:
            self.old_paths[new] = old
        try:
            if before != after:
                apply_edits(Source("", after.encoding), [Edit(new, 0, 0, after.text)])
        except DevfixError as error:
            self.fault = self.fault or str(error)

    def _add_cells(self, old: str, new: str, before: bytes | None, after: bytes) -> None:
        was = {each.number: each.text for each in code_cells(before, old)} if before else {}
        now = {each.number: each.text for each in code_cells(after, f"the patched {new}")}
        earlier = dict(_same_cells(was, now))
        for number, text in now.items():
            path = f"{new}#{number}"
            if number not in earlier:
                # The zero keeps it apart from the cell that had this number, and is not shown.
                self._add(f"{old}#0{number}", path, None, Source(text))
            elif (f"{old}#{earlier[number]}", was[earlier[number]]) != (path, text):
                self._add(f"{old}#{earlier[number]}", path, Source(was[earlier[number]]), Source(text))


def _is_python(path: str, data: bytes) -> bool:
    return path.endswith((".py", ".pyw")) or (
        not Path(path).suffix and b"import " in data and b"\0" not in data
    )


def _same_cells(was: Mapping[int, str], now: Mapping[int, str]) -> Iterator[tuple[int, int]]:
    """The new and the old number of each cell that stays, changed or not."""
    old, new = list(was), list(now)
    matcher = SequenceMatcher(None, list(was.values()), list(now.values()), autojunk=False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        free = new[new_start:new_end]
        for number in old[old_start:old_end]:
            if free:
                best = max(free, key=lambda each: SequenceMatcher(None, was[number], now[each]).ratio())
                free.remove(best)
                yield best, number


def with_paths(value: Any, paths: Mapping[str, str]) -> Any:
    """A record, or a tuple of them, with each `path` in it replaced."""
    if isinstance(value, tuple):
        return tuple(with_paths(each, paths) for each in value)
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return value
    fields = {each.name: with_paths(getattr(value, each.name), paths) for each in dataclasses.fields(value)}
    if "path" in fields:
        fields["path"] = paths.get(fields["path"], fields["path"])
    return dataclasses.replace(value, **fields)

"""Finds the files that a diff names in the project, and works out what it makes of them. It writes none."""

import os
from collections.abc import Iterator
from pathlib import Path

from devfix.common.errors import DevfixError
from devfix.source.patching.diff_syntax import FileDiff, apply_hunks, parse_diff
from devfix.source.patching.reading import read_bytes, real_path


class DiffFiles:
    """Names may start from the root or from `cwd`."""

    def __init__(self, diff: bytes, root: Path, cwd: Path) -> None:
        self.after: dict[str, bytes | None] = {}
        """By path from the root, past any symlinks. None for a file that is deleted."""
        self.renamed: dict[str, str] = {}
        """The old path of each file that has a new one."""
        self._root, self._bases = root.resolve(), list(dict.fromkeys([root, cwd]))
        if not diff.strip():
            raise DevfixError("the patch is empty")
        if not (files := parse_diff(diff)):
            raise DevfixError("the patch is no unified diff; make one with `git diff` or `diff -u`")
        # The files that exist tell which folder the names of the new ones start from.
        self._bases.sort(
            key=lambda base: -sum(os.path.isfile(base / name) for each in files for name in _names(each))
        )
        for each in files:
            self._create(each) if each.is_new else self._change(each)
        self.after = {path: data for path, data in self.after.items() if data != self.before(path)}
        self.renamed = {
            new: old
            for new, old in self.renamed.items()
            if self.after.get(new) is not None and old in self.after
        }
        if not self.after:
            raise DevfixError("the patch changes the content of no file")

    def before(self, path: str) -> bytes | None:
        return read_bytes(self._root, path) if os.path.lexists(self._root / path) else None

    def _now(self, path: str) -> bytes | None:
        """A series of commits may change one file several times."""
        return self.after[path] if path in self.after else self.before(path)

    def _create(self, diff: FileDiff) -> None:
        path = self._unused(self._bases[0], next(_names(diff)))
        self.after[path] = apply_hunks(path, b"", diff.hunks)

    def _change(self, diff: FileDiff) -> None:
        """`diff -u` names two files, of which either may be the project's."""
        errors = []
        for base, name in ((base, name) for name in _names(diff) for base in self._bases):
            try:
                path = self._inside(base, name)
                if (data := self._now(path)) is not None:
                    data = apply_hunks(path, data, diff.hunks)
                    break
            except DevfixError as error:
                errors.append(error)
        else:
            missing = DevfixError(f"the patch changes {next(_names(diff))}, which is not in {self._root}")
            raise next(iter(errors), missing)
        if diff.is_deleted and data:
            raise DevfixError(f"the patch deletes {path}, which has more lines than the patch shows")
        if diff.move:
            self.after[new := self._unused(base, diff.new)] = data
        if diff.move == "rename":
            self.renamed[new] = self.renamed.pop(path, path)
        if diff.move != "copy":
            self.after[path] = None if diff.move or diff.is_deleted else data

    def _unused(self, base: Path, name: str) -> str:
        path = self._inside(base, name)
        if self._now(path) is not None:
            raise DevfixError(f"the patch creates {path}, which exists already")
        if any((self._root / each).is_file() for each in Path(path).parents):
            raise DevfixError(f"the patch creates {path}, where a file has the name of its folder")
        return path

    def _inside(self, base: Path, name: str) -> str:
        try:
            path = real_path(self._root, str(base / name)).relative_to(self._root)
        except DevfixError:
            raise DevfixError(
                f"the patch names {name}, which lies outside the project, {self._root}"
            ) from None
        if ".git" in map(str.lower, path.parts):
            raise DevfixError(f"the patch names {name}, which is git's own")
        return path.as_posix()


def _names(diff: FileDiff) -> Iterator[str]:
    """What its file may be called, most likely first."""
    if diff.move:
        yield diff.old
        return
    names = [diff.new] if diff.is_new else [diff.old] if diff.is_deleted else [diff.old, diff.new]
    if diff.old.endswith((".orig", ".bak", ".old", "~")):
        names.reverse()
    (one, _, old), (other, _, new) = diff.old.partition("/"), diff.new.partition("/")
    has_prefix = (one != other and old == new != "") or (one or "a", other or "b") == ("a", "b")
    if has_prefix and (rest := names[0].partition("/")[2]):
        yield rest
    if not (has_prefix and ".." in rest.split("/")):
        yield from names

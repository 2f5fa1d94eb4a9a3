"""Lets a command's later runs use what its first one prepared in a cache, such as a mapped data set.

The real cache never gets it. Nor is an entry shared if it changed once training had begun, a loop had been
cut or a mismatch healed: it may be a checkpoint, a part of the whole, or the work of the code to be fixed.
"""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from devfix.launch.caches import Caches
from devfix.launch.work_folder import WorkFolder
from devfix.trace.settings import MARK, MARKS_FOLDER, PREPARED_MARK


class PreparedData:
    def __init__(self, caches: Caches, work: WorkFolder) -> None:
        self._caches, self._work = caches, work
        self._stored: dict[Path, Path] = {}
        self._has_run = False

    def __bool__(self) -> bool:
        return bool(self._stored)

    def take_from_first_run(self, *, has_ended: bool) -> None:
        """Later runs are of a patched program, or on another machine."""
        mark = self._work.parts / PREPARED_MARK
        is_first, self._has_run = not self._has_run, True
        if not (is_first and (has_ended or mark.exists())):
            return
        deadline = mark.stat().st_ctime_ns if mark.exists() else math.inf
        outermost = [each for each in self._caches.folders if not set(each.parents) & {*self._caches.folders}]
        for entry in [each for cache in dict.fromkeys(outermost) for each in self._new_entries(cache)]:
            written = self._work.written(entry)
            if all(each.lstat().st_ctime_ns < deadline for each in (written, *written.rglob("*"))):
                self._work.prepared.mkdir(exist_ok=True)
                self._stored[entry] = written.rename(self._work.prepared / str(len(self._stored)))

    def offer(self, work: WorkFolder) -> None:
        """To the next run, as if the entries were real files, so that it changes only a copy of its own."""
        for entry, stored in list(self._stored.items()):  # Another thread may `forget`.
            work.mark(entry, stored)

    def forget(self) -> None:
        """From now on each run prepares its own."""
        self._stored.clear()

    def _new_entries(self, folder: Path) -> Iterator[Path]:
        """The outermost files and folders that the run has added."""
        if not self._work.written(folder).is_dir() or os.path.lexists(self._marks_of(folder) / MARK):
            return
        for path in (folder / name for name in sorted(os.listdir(self._work.written(folder)))):
            if path.is_dir() or any(cache.is_relative_to(path) for cache in self._caches.folders):
                yield from self._new_entries(path)
            elif not (os.path.lexists(path) or self._marks_of(path).exists()):
                yield path

    def _marks_of(self, path: Path) -> Path:
        return self._work.shadow / MARKS_FOLDER / path.relative_to("/")

"""The temporary folder that holds all that a run leaves behind."""

import contextlib
import json
import os
import re
import shutil
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from devfix.common import temporary
from devfix.trace.files import INTACT_MARK
from devfix.trace.records import Crash
from devfix.trace.settings import (
    COMPLETE_PREFIX,
    DYNAMO_MARK,
    EARLIER_DOWNLOADS,
    MARK,
    MARKS_FOLDER,
    NEW_DOWNLOADS,
    UPPER_FOLDER,
)

_NO_ROOM = re.compile("|".join(map(os.strerror, temporary.NO_ROOM)))
_IN_MEMORY = re.compile(r"/dev/|/torch_\d|shared memory")


class WorkFolder:
    def __init__(self) -> None:
        self.folder = temporary.make_folder()
        # A short name, since sockets are made in it and their paths are limited to about 100 bytes.
        self.temporary = self.folder / "t"
        self.parts = self.folder / "parts"
        self.shadow = self.folder / "shadow"
        self.shims = self.folder / "bin"
        self._patched = self.folder / "patched"
        self.code = self.folder / "code"
        self.downloads = self.folder / "downloads"
        self.network = self.folder / "network"
        self.compiled = self.folder / "compiled"
        self.prepared = self.folder / "prepared"

    def reset(self) -> None:
        """Forget the last run, but for what it downloaded."""
        earlier, new = self.downloads / EARLIER_DOWNLOADS, self.downloads / NEW_DOWNLOADS
        for folder in (self.code, self.compiled, earlier):
            folder.mkdir(parents=True, exist_ok=True)
        for download in (*new.glob("*.response"), *new.glob(f"{COMPLETE_PREFIX}*")):
            if not (earlier / download.name).exists():
                download.rename(earlier / download.name)
        for folder in (self.temporary, self.parts, self.shadow, self._patched, self.network, new):
            remove_folder(folder)
            folder.mkdir()
        (self.parts / INTACT_MARK).touch()

    def check_records(self) -> None:
        if not (self.parts / INTACT_MARK).exists():
            raise temporary.full(self.folder)

    def check_room(self, crashes: Iterable[Crash]) -> None:
        """A run that lacked room says nothing about the program, nor about a fix."""
        temporary.check_room(self.folder)
        # The program may have removed what it could not finish.
        if any(_NO_ROOM.search(each.error) and not _IN_MEMORY.search(each.error) for each in crashes):
            raise temporary.full(self.folder)

    def store(self, root: Path, patched: Mapping[str, bytes | None]) -> dict[str, str]:
        """Each project path, with the file that now holds its patched text."""
        files = {}
        for index, (path, content) in enumerate(patched.items()):
            file = self._patched / f"{index}-{Path(path).name}"
            files[path] = str(file)
            if content is None or not (root / path).exists():
                self.mark(root / path, file)
            if content is None:
                continue
            file.write_bytes(content)
            with contextlib.suppress(OSError):
                shutil.copymode(root / path, file)
            # Bytecode caches, such as pytest's, are keyed by whole seconds and size.
            os.utime(file, (time.time() + 2,) * 2)
        return files

    def mark(self, path: Path, file: Path) -> None:
        """Makes a new file show in its folder's listing. If `file` does not exist, it hides a deleted one."""
        self.written(path.parent).mkdir(parents=True, exist_ok=True)
        mark = self._mark_of(path)
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.unlink(missing_ok=True)
        mark.symlink_to(file)

    def start_from(self, earlier: Path) -> None:
        """Shows the files of an earlier run's shadow folder as if they were real, so none is copied."""
        if (earlier / MARKS_FOLDER).is_dir():
            shutil.copytree(earlier / MARKS_FOLDER, self.shadow / MARKS_FOLDER, symlinks=True)
        pending = [Path("/")] if (earlier / UPPER_FOLDER).is_dir() else []
        while pending:
            path = pending.pop()
            stored, mark = earlier / UPPER_FOLDER / path.relative_to("/"), self._mark_of(path)
            # A new folder is shown whole, unless other files are to be shown inside it.
            if (path.is_dir() or mark.parent.is_dir()) and stored.is_dir() and not stored.is_symlink():
                self.written(path).mkdir(parents=True, exist_ok=True)
                pending += (path / name for name in os.listdir(stored))
            else:
                self.mark(path, stored)

    def learn_from(self, other: "WorkFolder") -> None:
        """Takes its downloads, its compiled code, and what it knows of the program's imports."""
        if (other.folder / DYNAMO_MARK).exists():
            (self.folder / DYNAMO_MARK).touch()
        for download in other.downloads.glob("*/*.response"):
            with contextlib.suppress(OSError):  # The other may be running, and have moved it.
                os.link(download, self.downloads / EARLIER_DOWNLOADS / download.name)
        for name in set(os.listdir(other.code)) - set(os.listdir(self.code)):
            with contextlib.suppress(OSError):
                os.link(other.code / name, self.code / name)

    @property
    def has_new_downloads(self) -> bool:
        return bool(os.listdir(self.downloads / NEW_DOWNLOADS))

    def drop_new_downloads(self) -> None:
        remove_folder(self.downloads / NEW_DOWNLOADS)
        (self.downloads / NEW_DOWNLOADS).mkdir()

    def _mark_of(self, path: Path) -> Path:
        return self.shadow / MARKS_FOLDER / path.relative_to("/") / MARK

    def store_draws(self, draws: Mapping[str, str]) -> str:
        """In a file, since they can be too long for an environment variable."""
        file = self.folder / "draws.json"
        file.write_text(json.dumps(dict(draws)), encoding="utf-8")
        return str(file)

    def store_tests(self, tests: Iterable[str]) -> str:
        file = self.folder / "tests.json"
        file.write_text(json.dumps(sorted(tests)), encoding="utf-8")
        return str(file)

    def written(self, path: Path) -> Path:
        """Where the last run's writes to that absolute path went."""
        return self.shadow / UPPER_FOLDER / path.relative_to("/")

    def complete_downloads(self) -> set[str]:
        """The SHA-256 of each file that has arrived whole, in any run."""
        marks = self.downloads.glob(f"*/{COMPLETE_PREFIX}*")
        return {mark.name.removeprefix(COMPLETE_PREFIX) for mark in marks}

    def only_in_shadow(self, path: Path) -> bool:
        """Whether the last run made this file or folder."""
        real = os.path.realpath(path)
        return not os.path.lexists(real) and os.path.lexists(self.written(Path(real)))

    def keep_shadow(self, place: Path) -> None:
        remove_folder(place)
        self.shadow.rename(place)

    def remove(self) -> None:
        remove_folder(self.folder)


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # The program made a folder read-only.
        folder.chmod(0o700)
        for parent, names, _ in os.walk(folder):
            for child in (Path(parent, name) for name in names):
                if not child.is_symlink():
                    child.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)

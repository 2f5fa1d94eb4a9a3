"""Tells what a run has added to `/dev/shm` from what the user keeps there.

Shared memory must be real, so a run may add entries, which are removed when it ends. The kernel's monitor
sees each being made, and notes it in a folder that all the run's processes can read.
"""

import contextlib
import os
import re
import shutil

from devfix.runtime.sandbox.files import system
from devfix.trace.settings import SHARED_MEMORY, Settings

_UNIQUE_NAME = re.compile(r"torch_\d|sem\.(mp-|loky-|\w{6}$)|psm_|pym-|joblib_memmapping_|__KMP_REGISTERED_")
"""What torch, multiprocessing, joblib, OpenMP and the C library make up anew in each run."""


def entry_of(path: str) -> str:
    """The file or folder directly in `/dev/shm` that is `path` or holds it. Empty for any other path."""
    return "/".join(path.split("/")[:4]) if path.startswith(f"{SHARED_MEMORY}/") else ""


class AddedEntries:
    def __init__(self, settings: Settings) -> None:
        self._folder = f"{settings.shadow_folder}/shared-memory"
        self.has_lasting_name = False
        """Whether it has added one that another run might look for."""

    def start(self) -> None:
        system.mkdir(self._folder)

    def may_change(self, entry: str) -> bool:
        """It is the run's own, or is yet to be made. Never with no monitor, as nothing would remove it."""
        return bool(system.mode_of(self._note_of(entry) if system.mode_of(entry) else self._folder))

    def add(self, entry: str) -> None:
        self.has_lasting_name |= not _UNIQUE_NAME.match(os.path.basename(entry))
        with contextlib.suppress(FileExistsError):
            system.mkdir(self._note_of(entry))

    def drop(self, entry: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            system.rmdir(self._note_of(entry))

    def remove_all(self) -> None:
        for name in system.listdir(self._folder) if system.mode_of(self._folder) else ():
            shutil.rmtree(f"{SHARED_MEMORY}/{name}", ignore_errors=True)
            with contextlib.suppress(OSError):
                os.unlink(f"{SHARED_MEMORY}/{name}")

    def _note_of(self, entry: str) -> str:
        return self._folder + entry.removeprefix(SHARED_MEMORY)

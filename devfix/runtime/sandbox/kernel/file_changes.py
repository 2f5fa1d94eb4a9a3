"""Answers the system calls that change files in the ways that Landlock cannot deny.

It does not cover modes, owners and times. And it must leave `/dev/shm` writable, for shared memory: there a
run may add files, which are removed when it ends, and may change no others.
"""

import contextlib
import enum
import errno
import os
import shutil
import sys
from typing import NamedTuple

from devfix.runtime.sandbox.files.overlay import DirectFolders
from devfix.runtime.sandbox.kernel.seccomp import Paused, Trap
from devfix.trace.files import PartWriter
from devfix.trace.records import Notice
from devfix.trace.settings import SHARED_MEMORY, Settings

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_NO_FOLLOW = 0x100
_MAX_NOTICES = 5


class Change(enum.Enum):
    ADJUST = enum.auto()
    """Sets a mode, an owner, times or an extended attribute."""
    ADJUST_LINK = enum.auto()
    """The same, but of a symlink itself."""
    WRITE = enum.auto()
    TRUNCATE = enum.auto()
    CREATE = enum.auto()
    """Fails if the name is taken."""
    REPLACE = enum.auto()
    REMOVE = enum.auto()
    LINK_TO = enum.auto()


class Target(NamedTuple):
    """A file that a call changes, by the positions of the arguments that name it."""

    change: Change
    path: int | None
    folder: int | None = None
    flags: int | None = None


def _each(target: Target, *numbers: tuple[int, int | None]) -> dict[Trap, tuple[Target, ...]]:
    return {Trap(each): (target,) for each in numbers}


TARGETS: dict[Trap, tuple[Target, ...]] = {
    # chmod, chown, utime, utimes, setxattr, removexattr
    **_each(Target(Change.ADJUST, 0), (90, None), (92, None), (132, None), (235, None), (188, 5), (197, 14)),
    # lchown, lsetxattr, lremovexattr
    **_each(Target(Change.ADJUST_LINK, 0), (94, None), (189, 6), (198, 15)),
    # fchmod, fchown, fsetxattr, fremovexattr
    **_each(Target(Change.ADJUST, None, 0), (91, 52), (93, 55), (190, 7), (199, 16)),
    **_each(Target(Change.ADJUST, 1, 0), (268, 53), (261, None)),  # fchmodat, futimesat
    **_each(Target(Change.ADJUST, 1, 0, flags=3), (452, 452), (280, 88)),  # fchmodat2, utimensat
    **_each(Target(Change.ADJUST, 1, 0, flags=4), (260, 54)),  # fchownat
    **_each(Target(Change.ADJUST, 1, 0, flags=2), (463, 463), (466, 466)),  # setxattrat, removexattrat
    **_each(Target(Change.TRUNCATE, 0), (76, 45)),
    **_each(Target(Change.WRITE, 0), (85, None)),  # creat
    Trap((2, None), if_any_bit=(1, _WRITES)): (Target(Change.WRITE, 0),),  # open
    Trap((257, 56), if_any_bit=(2, _WRITES)): (Target(Change.WRITE, 1, 0),),  # openat
    **_each(Target(Change.WRITE, 1, 0, flags=2), (437, 437)),  # openat2
    **_each(Target(Change.CREATE, 0), (83, None), (133, None)),  # mkdir, mknod
    **_each(Target(Change.CREATE, 1, 0), (258, 34), (259, 33)),  # mkdirat, mknodat
    **_each(Target(Change.CREATE, 1), (88, None)),  # symlink
    **_each(Target(Change.CREATE, 2, 1), (266, 36)),  # symlinkat
    **_each(Target(Change.REMOVE, 0), (84, None), (87, None)),  # rmdir, unlink
    **_each(Target(Change.REMOVE, 1, 0), (263, 35)),  # unlinkat
    Trap((86, None)): (Target(Change.LINK_TO, 0), Target(Change.CREATE, 1)),  # link
    Trap((265, 37)): (Target(Change.LINK_TO, 1, 0), Target(Change.CREATE, 3, 2)),  # linkat
    Trap((82, None)): (Target(Change.LINK_TO, 0), Target(Change.REPLACE, 1)),  # rename
    Trap((264, 38)): (Target(Change.LINK_TO, 1, 0), Target(Change.REPLACE, 3, 2)),  # renameat
    Trap((316, 276)): (Target(Change.LINK_TO, 1, 0), Target(Change.REPLACE, 3, 2)),  # renameat2
}


class FileChanges:
    def __init__(self, settings: Settings) -> None:
        self._direct = DirectFolders(settings)
        self._bookkeeping = tuple(
            f"{folder}/"
            for folder in (settings.parts_folder, settings.shadow_folder, settings.network_folder)
            if folder
        )
        self._writer = PartWriter(settings.parts_folder)
        self._notices: set[Notice] = set()
        self._added: set[str] = set()
        """What the run has made directly in `/dev/shm`."""

    def answer(self, targets: tuple[Target, ...], call: Paused) -> int | None:
        for target in targets:
            if (path := self._protected_path(target, call)) and (
                error := self._decide(target.change, path)
            ) is not None:
                return error
        return None

    def clean_up(self) -> None:
        for path in self._added:
            shutil.rmtree(path, ignore_errors=True)
            with contextlib.suppress(OSError):
                os.unlink(path)

    def _protected_path(self, target: Target, call: Paused) -> str:
        """Empty if the call may do as it likes there."""
        pointer = 0 if target.path is None else call.arguments[target.path]
        spelled = call.text(pointer) if pointer else ""
        flags = 0 if target.flags is None else call.arguments[target.flags]
        if (
            target.change is Change.WRITE
            and flags
            and not int.from_bytes(call.read(flags, 8), sys.byteorder) & _WRITES
        ):
            return ""
        if spelled.startswith(self._bookkeeping) and target.change is not Change.ADJUST:
            return ""  # Most calls are devfix's own, and have no symlink left to follow.
        named = call.absolute(spelled, -1 if target.folder is None else call.arguments[target.folder])
        adjusts_file = target.change is Change.ADJUST and not flags & _NO_FOLLOW
        if adjusts_file or target.change in (Change.WRITE, Change.TRUNCATE) or not spelled:
            path = os.path.realpath(named)
        else:
            folder, name = os.path.split(named.rstrip("/"))
            path = os.path.normpath(os.path.join(os.path.realpath(folder), name))
        return "" if path in self._direct else path

    def _decide(self, change: Change, path: str) -> int | None:
        is_shared = path.startswith(f"{SHARED_MEMORY}/")
        entry = "/".join(path.split("/")[:4])
        if is_shared and (entry in self._added or not os.path.lexists(entry)):
            if change is Change.REMOVE and path == entry:
                self._added.discard(entry)
            elif change in (Change.WRITE, Change.CREATE, Change.REPLACE):
                self._added.add(entry)
            return None
        exists = os.path.lexists(path)
        if change in (Change.ADJUST, Change.ADJUST_LINK) and exists:
            self._tell(f"a change to the mode, owner or times of {path} was left out, to protect your files")
            return 0
        fails_anyway = (
            exists if change is Change.CREATE else not (exists or change in (Change.WRITE, Change.REPLACE))
        )
        if fails_anyway or not (is_shared or change is Change.TRUNCATE):
            return None  # Landlock sees to the rest.
        self._tell(f"a write to {path} was denied, to protect your files")
        return errno.EACCES

    def _tell(self, message: str) -> None:
        notice = Notice("denied-write", f"{message}; --allow-writes permits it")
        if notice not in self._notices and len(self._notices) < _MAX_NOTICES:
            self._notices.add(notice)
            self._writer.write(notice)

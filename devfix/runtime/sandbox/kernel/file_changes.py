"""Answers the system calls that change files in the ways that Landlock cannot deny.

It does not cover modes, owners and times. And it must leave `/dev/shm` writable, for shared memory.
"""

import contextlib
import enum
import errno
import os
import socket
import sys
from typing import NamedTuple

from devfix.runtime.sandbox.files.overlay import DirectFolders
from devfix.runtime.sandbox.files.shared_memory import AddedEntries, entry_of
from devfix.runtime.sandbox.kernel.seccomp import Paused, Trap
from devfix.trace.files import PartWriter
from devfix.trace.records import Notice
from devfix.trace.settings import Settings

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_NO_FOLLOW = 0x100
_MAX_NOTICES = 5


class Change(enum.Enum):
    ADJUST = enum.auto()
    """Sets a mode, an owner, times or an extended attribute."""
    ADJUST_LINK = enum.auto()
    """The same, but of a symlink itself."""
    WRITE = enum.auto()
    WRITE_OR_CREATE = enum.auto()
    TRUNCATE = enum.auto()
    CREATE = enum.auto()
    """Fails if the name is taken."""
    REPLACE = enum.auto()
    REMOVE = enum.auto()
    MOVE = enum.auto()
    LINK_TO = enum.auto()
    OPEN = enum.auto()
    """This and the next are one of the above, or nothing, depending on their arguments."""
    BIND = enum.auto()


_MAY_CREATE = (Change.WRITE_OR_CREATE, Change.CREATE, Change.REPLACE)
_FOLLOW_SYMLINKS = (Change.ADJUST, Change.WRITE, Change.WRITE_OR_CREATE, Change.TRUNCATE)


class Target(NamedTuple):
    """A file that a call changes, by the positions of the arguments that name it."""

    change: Change
    path: int | None
    folder: int | None = None
    flags: int | None = None
    flags_are_pointer: bool = False
    path_offset: int = 0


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
    **_each(Target(Change.WRITE_OR_CREATE, 0), (85, None)),  # creat
    Trap((2, None), if_any_bit=(1, _WRITES)): (Target(Change.OPEN, 0, flags=1),),  # open
    Trap((257, 56), if_any_bit=(2, _WRITES)): (Target(Change.OPEN, 1, 0, flags=2),),  # openat
    **_each(Target(Change.OPEN, 1, 0, flags=2, flags_are_pointer=True), (437, 437)),  # openat2
    **_each(Target(Change.BIND, 1, path_offset=2), (49, 200)),
    **_each(Target(Change.CREATE, 0), (83, None), (133, None)),  # mkdir, mknod
    **_each(Target(Change.CREATE, 1, 0), (258, 34), (259, 33)),  # mkdirat, mknodat
    **_each(Target(Change.CREATE, 1), (88, None)),  # symlink
    **_each(Target(Change.CREATE, 2, 1), (266, 36)),  # symlinkat
    **_each(Target(Change.REMOVE, 0), (84, None), (87, None)),  # rmdir, unlink
    **_each(Target(Change.REMOVE, 1, 0), (263, 35)),  # unlinkat
    Trap((86, None)): (Target(Change.LINK_TO, 0), Target(Change.CREATE, 1)),  # link
    Trap((265, 37)): (Target(Change.LINK_TO, 1, 0), Target(Change.CREATE, 3, 2)),  # linkat
    Trap((82, None)): (Target(Change.MOVE, 0), Target(Change.REPLACE, 1)),  # rename
    Trap((264, 38)): (Target(Change.MOVE, 1, 0), Target(Change.REPLACE, 3, 2)),  # renameat
    Trap((316, 276)): (Target(Change.MOVE, 1, 0), Target(Change.REPLACE, 3, 2)),  # renameat2
}


class FileChanges:
    def __init__(self, settings: Settings) -> None:
        self._direct = DirectFolders(settings)
        folders = settings.parts_folder, settings.shadow_folder, settings.network_folder
        self._bookkeeping = tuple(f"{folder}/" for folder in folders if folder)
        self._writer = PartWriter(settings.parts_folder)
        self._notices: set[Notice] = set()
        self.added = AddedEntries(settings)
        self.chose_port = False
        """Whether it has bound a socket to a port of its own choosing."""

    def answer(self, targets: tuple[Target, ...], call: Paused) -> int | None:
        self.chose_port |= targets[0].change is Change.BIND and _names_port(call)
        changes = [
            (change, self._protected_path(change, each, call))
            for each in targets
            if (change := _change(each, call))
        ]
        for change, path in changes:
            if path and not self._is_own(path) and (error := self._refusal(change, path)) is not None:
                return error
        # A rename or link that leaves /dev/shm fails, since that is a file system of its own.
        for change, path in changes if all(entry_of(path) for _, path in changes) else ():
            if path == entry_of(path) and self._is_own(path):
                self._keep_track(change, path)
        return None

    def _protected_path(self, change: Change, target: Target, call: Paused) -> str:
        """Empty if the call may do as it likes there."""
        pointer = 0 if target.path is None else call.arguments[target.path]
        spelled = call.text(pointer + target.path_offset) if pointer else ""
        if spelled.startswith(self._bookkeeping) and change is not Change.ADJUST:
            return ""  # Most calls are devfix's own, and have no symlink left to follow.
        named = call.absolute(spelled, -1 if target.folder is None else call.arguments[target.folder])
        if change in _FOLLOW_SYMLINKS or not spelled:
            path = os.path.realpath(named)
        else:
            folder, name = os.path.split(named.rstrip("/"))
            path = os.path.normpath(os.path.join(os.path.realpath(folder), name))
        return "" if path in self._direct else path

    def _is_own(self, path: str) -> bool:
        return bool(entry := entry_of(path)) and self.added.may_change(entry)

    def _keep_track(self, change: Change, entry: str) -> None:
        """Only of calls that will succeed, since a name that stays free may be taken by another job."""
        if change in _MAY_CREATE:
            self.added.add(entry)
        elif change is Change.MOVE or (change is Change.REMOVE and not _is_full_folder(entry)):
            self.added.drop(entry)

    def _refusal(self, change: Change, path: str) -> int | None:
        exists = os.path.lexists(path)
        if change in (Change.ADJUST, Change.ADJUST_LINK) and exists:
            self._tell(f"a change to the mode, owner or times of {path} was left out, to protect your files")
            return 0
        fails_anyway = exists if change is Change.CREATE else not (exists or change in _MAY_CREATE)
        if fails_anyway or not (entry_of(path) or change is Change.TRUNCATE):
            return None  # Landlock sees to the rest.
        self._tell(f"a write to {path} was denied, to protect your files")
        return errno.EACCES

    def _tell(self, message: str) -> None:
        notice = Notice("denied-write", f"{message}; --allow-writes permits it")
        if notice not in self._notices and len(self._notices) < _MAX_NOTICES:
            self._notices.add(notice)
            with contextlib.suppress(OSError):
                self._writer.write(notice)


def _change(target: Target, call: Paused) -> Change | None:
    """What the call's flags make of it. None if it changes no file."""
    flags = 0 if target.flags is None else call.arguments[target.flags]
    if target.change is Change.BIND:
        address = call.read(call.arguments[1], 3)
        is_file = int.from_bytes(address[:2], sys.byteorder) == socket.AF_UNIX and any(address[2:])
        return Change.CREATE if is_file else None
    if target.change is Change.OPEN:
        flags = int.from_bytes(call.read(flags, 8), sys.byteorder) if target.flags_are_pointer else flags
        if flags & os.O_CREAT:
            return Change.CREATE if flags & os.O_EXCL else Change.WRITE_OR_CREATE
        return Change.WRITE if flags & _WRITES else None
    return Change.ADJUST_LINK if flags & _NO_FOLLOW else target.change


def _names_port(bind: Paused) -> bool:
    address = bind.read(bind.arguments[1], 4)
    family = int.from_bytes(address[:2], sys.byteorder)
    return family in (socket.AF_INET, socket.AF_INET6) and any(address[2:])


def _is_full_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path) and bool(os.listdir(path))

"""Changes to the program's view of the files. None of them touches a lower file."""

import contextlib
import errno
import fcntl
import os
from stat import S_IMODE, S_ISDIR, S_ISREG

from devfix.runtime.sandbox.files import system
from devfix.runtime.sandbox.files.shared_memory import AddedEntries, entry_of
from devfix.runtime.sandbox.files.view import GONE, Place, View
from devfix.trace.files import PartWriter
from devfix.trace.records import Notice
from devfix.trace.settings import MARK, SHARED_MEMORY, Settings

MAX_COPY_BYTES = 512 * 2**20
_FICLONE = 0x40049409


class DirectFolders:
    """Holds the paths that are really written. The nearest folder that is named either way decides."""

    def __init__(self, settings: Settings) -> None:
        protected = dict.fromkeys((SHARED_MEMORY, os.path.realpath(settings.root)), False)
        folders = protected | dict.fromkeys(settings.writable, True)
        self._folders = sorted(
            ((f"{path.rstrip('/')}/", each) for path, each in folders.items()), reverse=True
        )

    def __contains__(self, path: str) -> bool:
        inside = f"{path}/"
        return next((is_direct for folder, is_direct in self._folders if inside.startswith(folder)), False)


class Overlay(View):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._writer = PartWriter(settings.parts_folder)
        self._direct = DirectFolders(settings)
        self._added = AddedEntries(settings)

    def is_direct(self, place: Place) -> bool:
        """Whether writes there are real."""
        if not self._folder or place.path in self._direct:
            return True
        entry = entry_of(place.path)
        is_shadowed = entry and (system.mode_of(self._upper + entry) or system.mode_of(self._marks + entry))
        return bool(entry) and not is_shadowed and self._added.may_change(entry)

    def writable(self, path: str, flags: int) -> str:
        """The real file to open with these `os.open` flags."""
        exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        place = self.locate(path, follow=not (exclusive or flags & os.O_NOFOLLOW))
        if self.is_direct(place):
            return place.path if place.detoured else path
        if exclusive and place.mode:
            raise system.error(errno.EEXIST, path)
        if S_ISDIR(place.mode):
            return self.upper_folder(place)  # For O_TMPFILE. Anything else fails there as it should.
        if place.upper_mode:
            return place.upper
        if S_ISREG(place.mode):
            self.copy_up(place, with_content=not flags & os.O_TRUNC)
        elif place.mode:
            return place.actual
        elif flags & os.O_CREAT:
            self._prepare_parent(place)
        return place.upper + ("/" if path.endswith("/") else "")

    def creatable(self, path: str) -> str:
        """Where to make a new folder, link or pipe."""
        return self.writable(path.rstrip("/") or path, os.O_CREAT | os.O_EXCL)

    def adjustable(self, path: str, follow: bool) -> str | None:
        """The real file whose mode, owner or times to set. None where that is not worth a copy."""
        place = self.locate(path, follow)
        if self.is_direct(place):
            return place.path if place.detoured else path
        if not place.mode:
            raise system.error(errno.ENOENT, path)
        if place.actual != place.upper:
            if not S_ISREG(place.mode) or system.lstat(place.actual).st_size > MAX_COPY_BYTES:
                return None
            self._copy(place, with_content=True)
        return place.upper

    def upper_folder(self, place: Place) -> str:
        system.make_folders(place.upper)
        return place.upper

    def copy_up(self, place: Place, with_content: bool) -> None:
        if not system.access(place.actual, os.W_OK):
            raise system.error(errno.EACCES, place.path)
        self._copy(place, with_content)

    def take_over(self, path: str) -> None:
        """Copy a file that native code will delete, so that the lower one does not come back then."""
        place = self.locate(path)
        self.copy_up(place, with_content=True)
        self._hide_lower(place)

    def merged(self, path: str) -> str:
        """Like `readable`, for native code that lists a folder, and so would see only one layer of it."""
        if self.is_plain() or not _is_layered(place := self.locate(path)):
            return self.readable(path)
        draft = self._draft()
        self._mirror(place, draft)
        return draft

    def remove(self, path: str, folder: bool) -> None:
        place = self.locate(path.rstrip("/") or path, follow=False)
        remove = system.rmdir if folder else system.unlink
        if self.is_direct(place):
            remove(place.path)
            return
        self._check_replaceable(place, folder)
        self._prepare_parent(place)
        self._hide_lower(place)
        if place.upper_mode:
            remove(place.upper)

    def rename(self, old: str, new: str) -> None:
        source, target = (self.locate(path.rstrip("/") or path, follow=False) for path in (old, new))
        if self.is_direct(source) and self.is_direct(target):
            system.rename(source.path, target.path)
            return
        if not source.mode:
            raise system.error(errno.ENOENT, old, new)
        if source.path == target.path:
            return
        if target.path.startswith(source.path + "/"):
            raise system.error(errno.EINVAL, old, new)
        # A protected file can take a new name in /dev/shm without leaving the shadow.
        leaves_shadow = self.is_direct(target) and target.path != entry_of(target.path)
        for place, is_direct in (source, self.is_direct(source)), (target, leaves_shadow):
            if not is_direct:
                self._prepare_parent(place)
        if target.mode:
            self._check_replaceable(target, S_ISDIR(source.mode))
        if self.is_direct(source):
            import shutil

            system.rename(shutil.move(source.path, self._draft()), target.upper)  # It may be on another disk.
            self._hide_lower(target)
        else:
            (self._move_out if leaves_shadow else self._move_within)(source, target)
            self._hide_lower(source)

    def link(self, old: str, new: str, follow: bool) -> None:
        source, target = self.locate(old, follow), self.locate(new, follow=False)
        if not source.mode:
            raise system.error(errno.ENOENT, old, new)
        if S_ISDIR(source.mode):
            raise system.error(errno.EPERM, old, new)
        destination = self.creatable(new)
        if source.upper_mode or self.is_direct(source):
            system.link(source.actual, destination)
        elif self.is_direct(target):
            # A real link there would be a way to write to the lower file.
            raise system.error(errno.EXDEV, old, new)
        else:
            self._mark(target, source.actual)

    def _mirror(self, place: Place, target: str) -> None:
        if not _is_layered(place):
            system.symlink(self.readable(place.path), target)
            return
        system.mkdir(target)
        for name in self.names(place):
            self._mirror(self.child(place, name), f"{target}/{name}")

    def _move_within(self, source: Place, target: Place) -> None:
        if source.upper_mode or S_ISDIR(source.mode):
            system.rename(source.upper if source.upper_mode else self.upper_folder(source), target.upper)
        elif target.upper_mode:
            system.unlink(target.upper)
        shows_lower = S_ISDIR(source.lower_mode) or not source.upper_mode
        if shows_lower or S_ISDIR(source.mode):
            self._move_marks(source, target)
            self._mark(target, source.lower if shows_lower and source.lower else GONE)

    def _move_out(self, source: Place, target: Place) -> None:
        if S_ISREG(source.mode) and not source.upper_mode:
            self._copy(source, with_content=True)
        elif not source.upper_mode or (S_ISDIR(source.mode) and (source.lower_mode or source.has_marks)):
            raise system.error(errno.EXDEV, source.path, target.path)  # shutil.move then copies.
        system.rename(source.upper, target.path)

    def _check_replaceable(self, place: Place, by_folder: bool) -> None:
        if not place.mode:
            raise system.error(errno.ENOENT, place.path)
        if S_ISDIR(place.mode) != by_folder:
            raise system.error(errno.ENOTDIR if by_folder else errno.EISDIR, place.path)
        if by_folder and self.names(place):
            raise system.error(errno.ENOTEMPTY, place.path)

    def _prepare_parent(self, place: Place) -> None:
        parent = self.locate(os.path.dirname(place.path) or "/")
        if not S_ISDIR(parent.mode):
            raise system.error(errno.ENOENT, place.path)
        if not system.access(parent.actual, os.W_OK):
            raise system.error(errno.EACCES, place.path)
        self.upper_folder(parent)

    def _hide_lower(self, place: Place) -> None:
        if place.lower_mode or place.has_marks:
            self._mark(place, GONE)

    def _move_marks(self, source: Place, target: Place) -> None:
        if target.has_marks:
            system.remove_tree(self._marks + target.path)
        if source.has_marks:
            system.make_folders(os.path.dirname(self._marks + target.path))
            system.rename(self._marks + source.path, self._marks + target.path)

    def _mark(self, place: Place, lower: str) -> None:
        system.make_folders(self._marks + place.path)
        draft = self._draft()
        system.symlink(lower, draft)
        system.rename(draft, f"{self._marks}{place.path}/{MARK}")

    def _copy(self, place: Place, with_content: bool) -> None:
        status = system.lstat(place.actual)
        draft = self._draft()
        try:
            with system.FileIO(draft, "x") as copy:
                if with_content:
                    self._copy_content(place, copy, status.st_size)
            system.chmod(draft, S_IMODE(status.st_mode))
            system.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
            system.make_folders(os.path.dirname(place.upper))
            # Unlike a rename, this cannot replace a copy that another rank has already written to.
            with contextlib.suppress(FileExistsError):
                system.link(draft, place.upper)
        finally:
            system.unlink(draft)

    def _copy_content(self, place: Place, copy: system.FileIO, size: int) -> None:
        with system.FileIO(place.actual) as original:
            with contextlib.suppress(OSError):
                fcntl.ioctl(copy, _FICLONE, original.fileno())  # Free, on Btrfs and XFS.
                return
            if size > MAX_COPY_BYTES:
                reason = f"it is too large to copy (over {MAX_COPY_BYTES >> 20} MiB)"
                message = f"a change to {place.path} was denied, since {reason}; --allow-writes permits it"
                self._writer.write(Notice("denied-write", message))
                raise PermissionError(errno.EACCES, f"devfix protects this file, and {reason}", place.path)
            while chunk := original.read(2**20):
                while chunk:
                    chunk = chunk[copy.write(chunk) :]

    def _draft(self) -> str:
        return f"{self._folder}/draft-{os.urandom(8).hex()}"


def _is_layered(place: Place) -> bool:
    return S_ISDIR(place.upper_mode) and S_ISDIR(place.lower_mode)

"""The file system as the program sees it: the real, lower files under an upper layer of its own.

All state is on disk, so a run's processes share it. The shadow folder holds two trees that mirror absolute
paths. `upper` has what the program wrote. `marks` says where a path's lower content is, if not at the path
itself: nowhere once it is deleted, elsewhere once it is renamed. So neither of those copies anything.
"""

import contextlib
import errno
import os
from stat import S_ISDIR, S_ISLNK
from typing import NamedTuple

from devfix.runtime.sandbox.files import system
from devfix.trace.settings import MARK, MARKS_FOLDER, UPPER_FOLDER, Settings

GONE = "gone"
"""Where the mark of a deleted path leads."""
_MAX_LINKS = 40
# Their symlinks stand for open files and cannot be followed by name.
_KERNEL_FOLDERS = ("/proc", "/dev/fd")


class Place(NamedTuple):
    path: str
    """Absolute and free of symlinks. Empty for `/`."""
    upper: str
    upper_mode: int
    lower: str | None
    lower_mode: int
    has_marks: bool
    detoured: bool = False
    """Whether the system would go astray on the way, given the path as the program spelled it."""

    @property
    def mode(self) -> int:
        return self.upper_mode or self.lower_mode

    @property
    def actual(self) -> str:
        """The real file to read. It does not exist if the place does not."""
        only_holds_writes = S_ISDIR(self.upper_mode) and S_ISDIR(self.lower_mode) and self.lower == self.path
        if self.lower is None or (self.upper_mode and not only_holds_writes):
            return self.upper
        return self.lower or "/"


class View:
    def __init__(self, settings: Settings) -> None:
        self._folder = settings.shadow_folder
        self._upper = f"{self._folder}/{UPPER_FOLDER}"
        self._marks = f"{self._folder}/{MARKS_FOLDER}"
        self._patched = {
            os.path.realpath(os.path.join(settings.root, path)): file
            for path, file in settings.patched.items()
        }

    def is_plain(self) -> bool:
        """Whether the program still sees exactly the real files."""
        return not self._patched and not system.access(self._upper, os.F_OK)

    def readable(self, path: str, follow: bool = True) -> str:
        if not path or self.is_plain():
            return path
        place = self.locate(path, follow)
        if place.actual == (place.path or "/") and not place.detoured:
            return path
        return place.actual + ("/" if path.endswith("/") else "")

    def is_generated(self, path: str) -> bool:
        """Whether the program itself made this file, or gave it other content than the real one has."""
        if self.is_plain():
            return False
        try:
            place = self.locate(path)
            original = self._patched.get(place.path, place.path)
            if place.actual == original:
                return False
            with system.FileIO(place.actual) as seen, system.FileIO(original) as real:
                return seen.readall() != real.readall()
        except OSError:
            return True

    def as_known(self, real: str) -> str:
        """A path in the upper layer, as the program knows it."""
        if self._folder and (real + "/").startswith(self._upper + "/"):
            return real.removeprefix(self._upper) or "/"
        return real

    def locate(self, path: str, follow: bool = True) -> Place:
        if not path:
            raise system.error(errno.ENOENT, path)
        spelled = path if path.startswith("/") else f"{system.getcwd()}/{path}"
        absolute = self.as_known(spelled)
        detoured = absolute != spelled
        pending = absolute.split("/")[::-1]
        trail = [self._top()]
        links = 0
        while pending:
            name = pending.pop()
            if trail[-1].mode and not S_ISDIR(trail[-1].mode):
                raise system.error(errno.ENOTDIR, path)
            if name == "..":
                detoured |= trail[-1].actual != (trail[-1].path or "/")
                trail = trail[:-1] or trail
            elif name not in ("", "."):
                place = self.child(trail[-1], name)
                if place.path in _KERNEL_FOLDERS:
                    whole = "/".join([place.path, *pending[::-1]])
                    return Place(whole, whole, 0, whole, system.mode_of(whole), False, detoured)
                if not (S_ISLNK(place.mode) and (follow or pending)):
                    trail.append(place)
                    continue
                if (links := links + 1) > _MAX_LINKS:
                    raise system.error(errno.ELOOP, path)
                detoured |= place.actual != place.path
                target = self.as_known(system.readlink(place.actual))
                trail = trail[:1] if target.startswith("/") else trail
                pending += target.split("/")[::-1]
        return trail[-1]._replace(detoured=True) if detoured else trail[-1]

    def child(self, parent: Place, name: str) -> Place:
        path, upper = f"{parent.path}/{name}", f"{parent.upper}/{name}"
        lower = None if parent.lower is None else f"{parent.lower}/{name}"
        has_marks = parent.has_marks and bool(system.mode_of(self._marks + path))
        if has_marks:
            with contextlib.suppress(OSError):
                target = system.readlink(f"{self._marks}{path}/{MARK}")
                lower = None if target == GONE else target
        if lower in self._patched:
            lower = self._patched[lower]
        lower_mode = system.mode_of(lower) if lower else 0
        upper_mode = system.mode_of(upper) if parent.upper_mode else 0
        if S_ISDIR(lower_mode) and lower != path and not upper_mode:
            # A renamed folder needs a real one of its own, to be opened or entered and still be recognised.
            system.make_folders(upper)
            upper_mode = system.mode_of(upper)
        return Place(path, upper, upper_mode, lower, lower_mode, has_marks)

    def names(self, folder: Place) -> list[str]:
        if not S_ISDIR(folder.mode):
            raise system.error(errno.ENOTDIR if folder.mode else errno.ENOENT, folder.path)
        names = dict.fromkeys(system.listdir(folder.lower or "/") if S_ISDIR(folder.lower_mode) else ())
        if folder.upper_mode:
            names.update(dict.fromkeys(system.listdir(folder.upper)))
        for name in system.listdir(self._marks + folder.path) if folder.has_marks else ():
            if name != MARK and self.child(folder, name).mode:
                names[name] = None
            else:
                names.pop(name, None)
        return list(names)

    def _top(self) -> Place:
        upper_mode = system.mode_of(self._upper) if self._folder else 0
        has_marks = bool(upper_mode and system.mode_of(self._marks))
        return Place("", self._upper, upper_mode, "", 0o040755, has_marks)

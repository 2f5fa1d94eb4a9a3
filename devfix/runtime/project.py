"""Which files are the project's own."""

import os
import sysconfig
import weakref
from pathlib import Path

from devfix.runtime import callers, sandbox, written_modules
from devfix.source.ownership import is_in_packages, is_installed

OWN_FOLDER = str(Path(__file__).parents[1]) + os.sep
_projects: "weakref.WeakSet[Project]" = weakref.WeakSet()


def disown(file: str) -> None:
    """For a file that is rewritten. If this process has run it, its old code and its new look alike."""
    real = os.path.realpath(file)
    for project in _projects:
        project.paths |= {
            name: "" for name, path in list(project.paths.items()) if path and os.path.realpath(name) == real
        }


class Project:
    def __init__(self, root: str, package: str = "") -> None:
        """The files of an installed `package` count too, and go by their absolute paths."""
        self._package = package
        self.root = Path(os.path.realpath(root))
        self.paths: dict[str, str] = {}
        """Each file name seen so far, with its project path or an empty string."""
        self.elsewhere: set[str] = set()
        """Those with an empty string."""
        self.cells: dict[str, str] = {}
        self._real_folders: dict[str, str] = {}
        _projects.add(self)
        self._foreign = [
            Path(os.path.realpath(folder)) for folder in (OWN_FOLDER, sysconfig.get_path("stdlib"))
        ]

    def register(self, filename: str, path: str, text: str) -> None:
        """Counts code compiled under `filename` as the notebook cell `path`."""
        self.paths[filename] = path
        self.elsewhere.discard(filename)
        self.cells[path] = text

    def path_of(self, filename: str) -> str:
        """The path from the root, or an empty string for code that is not the project's."""
        if filename not in self.paths:
            path = self.locate(filename)
            self.paths[filename] = "" if callers.is_caller(filename, path) else path
            if not self.paths[filename]:
                self.elsewhere.add(filename)
        return self.paths[filename]

    def locate(self, filename: str) -> str:
        """As `path_of`, but also for the caller of a lifted library."""
        if self.paths.get(filename):
            return self.paths[filename]
        file = Path(self.real_path(filename))
        if not os.path.isfile(file):
            return ""
        if sandbox.is_generated(str(file)):
            return self._cell_behind(file)
        # Not past symlinks, since some installers link each file to their cache.
        if self._package and Path(absolute := os.path.abspath(filename)).is_relative_to(self._package):
            return absolute
        if not file.is_relative_to(self.root):
            return ""
        relative = file.relative_to(self.root)
        if is_in_packages(file) or any(map(file.is_relative_to, self._foreign)):
            return ""
        if any(is_installed(self.root / folder) for folder in relative.parents[:-1]):
            return ""
        return relative.as_posix()

    def real_path(self, filename: str) -> str:
        """Each import asks, and in the shadow each part of a path takes several system calls."""
        folder, name = os.path.split(filename)
        if not os.path.isabs(folder) or name in ("", ".", "..") or os.path.islink(filename):
            return os.path.realpath(filename)
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder)
        return os.path.join(self._real_folders[folder], name)

    def _cell_behind(self, file: Path) -> str:
        found = written_modules.cell_behind(file, self.root)
        if found is None:
            return ""
        path, text = found
        self.cells[path] = text
        return path

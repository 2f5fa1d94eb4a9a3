"""The file functions as they were before they were wrapped."""

import os as _os
from io import FileIO

__all__ = ["FileIO"]

access = _os.access
chmod = _os.chmod
getcwd = _os.getcwd
link = _os.link
listdir = _os.listdir
lstat = _os.lstat
mkdir = _os.mkdir
open = _os.open
readlink = _os.readlink
rename = _os.rename
rmdir = _os.rmdir
scandir = _os.scandir
symlink = _os.symlink
unlink = _os.unlink
utime = _os.utime


def mode_of(path: str) -> int:
    """0 if there is no such file."""
    try:
        return lstat(path).st_mode
    except OSError:
        return 0


def make_folders(path: str) -> None:
    try:
        mkdir(path)
    except FileExistsError:
        pass
    except FileNotFoundError:
        make_folders(_os.path.dirname(path))
        make_folders(path)


def remove_tree(path: str) -> None:
    with scandir(path) as entries:
        for entry in entries:
            (remove_tree if entry.is_dir(follow_symlinks=False) else unlink)(entry.path)
    rmdir(path)


def error(number: int, path: str, other: str | None = None) -> OSError:
    return OSError(number, _os.strerror(number), path, None, other)

"""devfix's temporary folders, and the error for one that is full."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from devfix.common.errors import DevfixError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_PREFIX = "devfix-"
_LEAST_BYTES = 2**16


def full(folder: Path) -> DevfixError:
    """`folder` is one that devfix made, or was to make."""
    return DevfixError(
        f"the temporary folder {folder.parent} is full; "
        "make room there, or set TMPDIR to a folder that has more"
    )


def make_folder() -> Path:
    # Python would pass over a full folder in silence, and might end up in the project's.
    wanted = Path(os.environ.get("TMPDIR") or "/tmp")
    try:
        with contextlib.suppress(OSError), writing_in(wanted / _PREFIX):
            _write_something(wanted)
        return Path(os.path.realpath(tempfile.mkdtemp(prefix=_PREFIX)))
    except OSError as error:
        if error.errno in NO_ROOM:
            raise full(Path(error.filename)) from None
        raise DevfixError(f"cannot make a temporary folder: {error}") from None


@contextlib.contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise full(folder) from None
        raise


@contextlib.contextmanager
def folder_with_room() -> Iterator[Path]:
    """For a few small files."""
    folder = make_folder()
    try:
        with writing_in(folder):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def check_room(folder: Path) -> None:
    with writing_in(folder):
        _write_something(folder)


def _write_something(folder: Path) -> None:
    """The count of free blocks would tell nothing of quotas, inodes or root's reserve."""
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(os.urandom(_LEAST_BYTES))

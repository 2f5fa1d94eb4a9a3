"""Replaces several files so that none is ever half written, and a failure leaves them all as they were."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from devfix.common.errors import DevfixError
from devfix.source.patching.signals import uninterrupted


@dataclass(frozen=True)
class Change:
    name: str
    path: Path
    """With symlinks resolved, so that a link stays a link."""
    before: bytes
    after: bytes


def replace_all(changes: Sequence[Change]) -> None:
    with uninterrupted(), contextlib.ExitStack() as cleanup:
        new: dict[Change, str] = {}
        old: dict[Change, str] = {}
        try:
            for change in changes:
                new[change] = cleanup.enter_context(_staged(change, change.after))
            # Made now, so that undoing takes only renames, which a full disk allows.
            for change in changes:
                old[change] = cleanup.enter_context(_staged(change, change.before))
            for change in changes:
                if change.path.read_bytes() != change.before:
                    raise DevfixError(f"{change.name} has changed since it was traced; run devfix again")
            for change in changes:
                os.replace(new[change], change.path)
        except OSError as error:
            raise DevfixError(f"cannot write {change.name}: {error.strerror}; {_undo(new, old)}") from None
        except BaseException:
            _undo(new, old)
            raise


def _undo(new: dict[Change, str], old: dict[Change, str]) -> str:
    stuck = []
    for change in [each for each in old if not os.path.exists(new[each])]:
        try:
            os.replace(old[change], change.path)
        except OSError:
            stuck.append(change.name)
    return f"only {', '.join(stuck)} changed" if stuck else "no file was changed"


@contextlib.contextmanager
def _staged(change: Change, data: bytes) -> Iterator[str]:
    """A finished copy beside the file, since a rename is atomic only within one file system."""
    # A rename would go ahead over a read-only file.
    os.close(os.open(change.path, os.O_WRONLY))
    if not change.path.stat().st_mode & 0o222:  # Root may open any file.
        raise PermissionError(errno.EACCES, "it is read-only")
    descriptor, temporary = tempfile.mkstemp(prefix=".devfix-", suffix=".tmp", dir=change.path.parent)
    try:
        with open(descriptor, "wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(descriptor)
        _copy_metadata(change.path, temporary)
        yield temporary
    finally:
        Path(temporary).unlink(missing_ok=True)


def _copy_metadata(original: Path, copy: str) -> None:
    status = original.stat()
    # Only root may give a file away, but any member may keep its group.
    for owner, group in (-1, status.st_gid), (status.st_uid, -1):
        with contextlib.suppress(OSError, AttributeError):
            os.chown(copy, owner, group)
    shutil.copystat(original, copy)
    # With the old time, Python could go on using the cached bytecode.
    os.utime(copy)

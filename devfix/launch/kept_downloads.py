"""After a run, adds its complete downloads to the real caches. Nothing there is ever replaced."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from devfix.launch.caches import Caches

_CHUNK_BYTES = 2**20


def keep_downloads(caches: Caches, upper: Path, complete: Collection[str]) -> bool:
    """Whether any was added. `upper` mirrors what the run wrote; `complete` has each download's hash."""
    added = False
    for file in _downloads(caches, upper, complete):
        # What cannot be added stays in the shadow, like any other entry.
        with contextlib.suppress(OSError):
            _add(file, Path("/", file.relative_to(upper)))
            added = True
    return added


def _downloads(caches: Caches, upper: Path, complete: Collection[str]) -> Iterator[Path]:
    """Lazily, since each step asks what the one before has added."""

    def written(folder: Path, pattern: str) -> list[Path]:
        return sorted((upper / folder.relative_to("/")).glob(pattern))

    for folder in caches.of_files if complete else ():
        yield from (each for each in written(folder, "*") if _is_file(each) and _hashes(each)[0] in complete)
    for repository in (hub / each.name for hub in caches.hubs for each in written(hub, "*--*")):
        # The Hub names a file by its hash, which also vouches for one that was resumed or compressed.
        for blob in filter(_is_file, written(repository, "blobs/*")):
            if blob.name in (hashes := _hashes(blob)) or (hashes[0] in complete and not blob.suffix):
                yield blob
        for link in filter(Path.is_symlink, written(repository, "snapshots/*/**/*")):
            target = Path(os.path.normpath(Path("/", link.parent.relative_to(upper), link.readlink())))
            if target.parent == repository / "blobs" and target.exists():
                yield link
        for ref in filter(_is_file, written(repository, "refs/**/*")):
            commit = ref.read_bytes()
            if commit.isalnum() and os.path.isdir(repository / "snapshots" / commit.decode()):
                yield ref


def _is_file(path: Path) -> bool:
    return not path.is_symlink() and path.is_file() and os.access(path, os.R_OK)


def _hashes(file: Path) -> tuple[str, str]:
    """Its SHA-256, and the name that git gives it."""
    plain, in_git = hashlib.sha256(), hashlib.sha1(b"blob %d\0" % file.stat().st_size, usedforsecurity=False)
    with open(file, "rb") as content:
        while chunk := content.read(_CHUNK_BYTES):
            plain.update(chunk)
            in_git.update(chunk)
    return plain.hexdigest(), in_git.hexdigest()


def _add(file: Path, real: Path) -> None:
    """In one step, and only if the name is free."""
    if os.path.lexists(real):
        raise FileExistsError(real)
    real.parent.mkdir(parents=True, exist_ok=True)
    if file.is_symlink():
        real.symlink_to(file.readlink())
    elif file.stat().st_dev == real.parent.stat().st_dev:
        os.link(file, real)
    else:
        draft = real.with_name(f".devfix-{os.urandom(6).hex()}.incomplete")
        try:
            shutil.copy(file, draft)
            os.link(draft, real)
        finally:
            draft.unlink(missing_ok=True)
    file.unlink()

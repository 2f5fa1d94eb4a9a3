"""What each of Python's file functions does instead. Each takes the overlay and the original first."""

import fcntl
import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

from devfix.runtime.sandbox.files import system
from devfix.runtime.sandbox.files.listing import Entry, Listing
from devfix.runtime.sandbox.files.overlay import Overlay
from devfix.runtime.sandbox.files.view import Place

Function = Callable[..., Any]

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


def open_file(overlay: Overlay, original: Function, /, file: Any, *args: Any, **kwargs: Any) -> Any:
    """Through an opener, so that the file object keeps the name it was given."""
    if not isinstance(file, int) and not any(map(callable, args)) and kwargs.get("opener") is None:
        kwargs["opener"] = lambda path, flags: open_descriptor(overlay, system.open, path, flags, 0o666)
    return original(file, *args, **kwargs)


def open_descriptor(
    overlay: Overlay, original: Function, /, path: Any, flags: int, mode: int = 0o777, *, dir_fd: Any = None
) -> Any:
    name = _name(overlay, path, dir_fd)
    if not flags & _WRITE_FLAGS:
        return original(overlay.readable(name, follow=not flags & os.O_NOFOLLOW), flags, mode)
    descriptor = original(overlay.writable(name, flags), flags, mode)
    if name.endswith(".py"):
        importlib.invalidate_caches()  # The folder's own time, which they go by, has not changed.
    return descriptor


def inspect(overlay: Overlay, original: Function, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(path, int) or overlay.is_plain():
        return original(path, *args, **kwargs)
    follow = kwargs.get("follow_symlinks", original not in (system.lstat, system.readlink))
    real = overlay.readable(_name(overlay, path, kwargs.pop("dir_fd", None)), follow)
    return original(_like(path, real), *args, **kwargs)


def access(overlay: Overlay, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return inspect(overlay, original, *args, **kwargs)
    except OSError:
        return False


def adjust(overlay: Overlay, original: Function, /, path: Any, *args: Any, **kwargs: Any) -> None:
    follow = kwargs.get("follow_symlinks", original.__name__ not in ("lchown", "lchmod"))
    name = _name(overlay, path, kwargs.pop("dir_fd", None))
    if not isinstance(path, int):
        if real := overlay.adjustable(name, follow):
            original(real, *args, **kwargs)
    elif not name.startswith("/") or overlay.is_direct(overlay.locate(name)) or real_name(path) != name:
        original(path, *args, **kwargs)


def adjust_descriptor(overlay: Overlay, original: Function, /, fd: int, *args: Any, **kwargs: Any) -> None:
    adjust(overlay, original, fd, *args, **kwargs)


def truncate(overlay: Overlay, original: Function, /, path: Any, length: int) -> None:
    flags = os.O_WRONLY | (0 if length else os.O_TRUNC)
    original(path if isinstance(path, int) else overlay.writable(os.fsdecode(path), flags), length)


def create(overlay: Overlay, original: Function, /, path: Any, *args: Any, **kwargs: Any) -> None:
    original(overlay.creatable(_name(overlay, path, kwargs.pop("dir_fd", None))), *args, **kwargs)


def symlink(
    overlay: Overlay,
    original: Function,
    /,
    src: Any,
    dst: Any,
    target_is_directory: bool = False,
    **kwargs: Any,
) -> None:
    original(src, overlay.creatable(_name(overlay, dst, kwargs.pop("dir_fd", None))), **kwargs)


def remove(overlay: Overlay, original: Function, /, path: Any, *, dir_fd: Any = None) -> None:
    overlay.remove(_name(overlay, path, dir_fd), folder=original is system.rmdir)


def rename(
    overlay: Overlay, _: Function, /, src: Any, dst: Any, *, src_dir_fd: Any = None, dst_dir_fd: Any = None
) -> None:
    overlay.rename(_name(overlay, src, src_dir_fd), _name(overlay, dst, dst_dir_fd))


def link(overlay: Overlay, _: Function, /, src: Any, dst: Any, **kwargs: Any) -> None:
    old, new = _name(overlay, src, kwargs.get("src_dir_fd")), _name(overlay, dst, kwargs.get("dst_dir_fd"))
    overlay.link(old, new, follow=kwargs.get("follow_symlinks", True))


def listdir(overlay: Overlay, original: Function, /, path: Any = None) -> Any:
    folder = _changed_folder(overlay, path)
    return original(path) if folder is None else [_like(path, name) for name in overlay.names(folder)]


def scandir(overlay: Overlay, original: Function, /, path: Any = None) -> Any:
    folder = _changed_folder(overlay, path)
    if folder is None:
        return original(path)
    prefix = "" if isinstance(path, int) else os.fsdecode("." if path is None else path)
    return Listing(
        Entry(_like(path, name), _like(path, os.path.join(prefix, name)), f"{folder.path}/{name}")
        for name in overlay.names(folder)
    )


def getcwd(overlay: Overlay, original: Function, /) -> Any:
    real = original()
    return _like(real, overlay.as_known(os.fsdecode(real)))


def _changed_folder(overlay: Overlay, path: Any) -> Place | None:
    if overlay.is_plain() or (isinstance(path, int) and not os.path.isdir(path)):
        return None
    place = overlay.locate(_name(overlay, "." if path is None else path))
    changed = place.upper_mode or place.has_marks or place.detoured or place.lower != place.path
    return place if changed else None


def _name(overlay: Overlay, path: Any, dir_fd: int | None = None) -> str:
    if isinstance(path, int):
        return overlay.as_known(real_name(path))
    name = os.fsdecode(path)
    return name if dir_fd is None or not name else os.path.join(_name(overlay, dir_fd), name)


def real_name(descriptor: int) -> str:
    if sys.platform == "darwin":
        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).partition(b"\0")[0])
    return system.readlink(f"/proc/self/fd/{descriptor}")


def _like(given: Any, text: str) -> Any:
    """Bytes in, bytes out."""
    is_bytes = isinstance(os.fspath(given) if isinstance(given, os.PathLike) else given, bytes)
    return os.fsencode(text) if is_bytes else text


OS_FUNCTIONS: dict[str, Function] = {
    "open": open_descriptor,
    **dict.fromkeys(("stat", "lstat", "readlink", "chdir", "statvfs", "pathconf"), inspect),
    **dict.fromkeys(("getxattr", "listxattr"), inspect),
    **dict.fromkeys(("chmod", "lchmod", "chown", "lchown", "utime", "setxattr", "removexattr"), adjust),
    **dict.fromkeys(("fchmod", "fchown"), adjust_descriptor),
    **dict.fromkeys(("mkdir", "mkfifo", "mknod"), create),
    **dict.fromkeys(("remove", "unlink", "rmdir"), remove),
    **dict.fromkeys(("rename", "replace"), rename),
    **dict.fromkeys(("getcwd", "getcwdb"), getcwd),
    "access": access,
    "truncate": truncate,
    "symlink": symlink,
    "link": link,
    "listdir": listdir,
    "scandir": scandir,
}

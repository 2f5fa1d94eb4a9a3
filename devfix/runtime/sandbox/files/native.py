"""Wraps the functions of other libraries that open files from native code."""

import contextlib
import functools
import os
import sys
import urllib.parse
from collections.abc import Callable
from stat import S_ISDIR, S_ISREG
from types import ModuleType
from typing import Any, NamedTuple

from devfix.runtime.core import patches
from devfix.runtime.core.import_hooks import after_import
from devfix.runtime.sandbox.files import calls, system
from devfix.runtime.sandbox.files.overlay import MAX_COPY_BYTES, Overlay

_MAX_MAPPED_COPY_BYTES = 2**20
_DBM_SUFFIXES = ("", ".db", ".dir", ".pag")
_SQLITE_VERSION_OFFSET, _SQLITE_WAL_VERSION = 18, b"\2"


class Arguments:
    """A call's arguments, to read and change."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.args = list(args)
        self.kwargs = kwargs

    def get(self, position: int, keyword: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(keyword, default)

    def set(self, position: int, keyword: str, value: Any) -> None:
        if position < len(self.args):
            self.args[position] = value
        else:
            self.kwargs[keyword] = value


Redirect = Callable[[Overlay, str, Arguments], str]


class Native(NamedTuple):
    attribute: str
    position: int
    """Of the path among the arguments, counting `self`."""
    keyword: str
    redirect: Redirect


def _read(overlay: Overlay, path: str, call: Arguments) -> str:
    return overlay.readable(path)


def _read_folder(overlay: Overlay, path: str, call: Arguments) -> str:
    return overlay.merged(path)


def _write(overlay: Overlay, path: str, call: Arguments) -> str:
    return _writable(overlay, path, os.O_TRUNC)


def _update(overlay: Overlay, path: str, call: Arguments) -> str:
    return _writable(overlay, path, 0)


def _writable(overlay: Overlay, path: str, flags: int) -> str:
    try:
        return overlay.writable(path, os.O_RDWR | os.O_CREAT | flags)
    except FileNotFoundError:
        return overlay.locate(path).upper  # So that the library raises its own kind of error.


def _by_mode(position: int, keyword: str = "mode") -> Redirect:
    def redirect(overlay: Overlay, path: str, call: Arguments) -> str:
        mode = call.get(position, keyword) or "r"
        if mode in ("x", "w-") and overlay.locate(path).mode:
            return _read(overlay, path, call)  # The library will refuse, and the content must survive that.
        return (_read if mode in ("r", "rb") else _write if mode[0] in "wx" else _update)(overlay, path, call)

    return redirect


def _mapped_storage(overlay: Overlay, path: str, call: Arguments) -> str:
    if not call.get(1, "shared"):
        return _read(overlay, path, call)
    if _lower_size(overlay, path) > MAX_COPY_BYTES:
        call.set(1, "shared", False)
        return _read(overlay, path, call)
    return _update(overlay, path, call)


def _mapped_array(overlay: Overlay, path: str, call: Arguments) -> str:
    """NumPy's default mode asks to write, though data sets are only read. Let the kernel copy on write."""
    if (
        call.get(3, "mode", "r+") in ("r+", "readwrite")
        and _lower_size(overlay, path) > _MAX_MAPPED_COPY_BYTES
    ):
        call.set(3, "mode", "c")
    return path


def _database(overlay: Overlay, name: str, call: Arguments) -> str:
    path, query = name, ""
    if call.get(7, "uri") and name.startswith("file:"):
        parts = urllib.parse.urlsplit(name)
        path, query = urllib.parse.unquote(parts.path), parts.query
    if path in ("", ":memory:") or "mode=memory" in query:
        return name
    if "mode=ro" in query or _lower_size(overlay, path) > MAX_COPY_BYTES:
        real, query = overlay.readable(path), query if "mode=ro" in query else "mode=ro"
        if _would_start_log(overlay, path):
            query += "&immutable=1"
    else:
        for journal in (f"{path}-wal", f"{path}-journal"):
            if _lower_size(overlay, path) and _lower_size(overlay, journal):
                overlay.take_over(journal)
        real = _update(overlay, path, call)
    if not query:
        return real
    call.set(7, "uri", True)
    return f"file:{urllib.parse.quote(real)}?{query}"


def _would_start_log(overlay: Overlay, path: str) -> bool:
    """Even a reader of a database in WAL mode makes files beside it."""
    if not _lower_size(overlay, path) or _lower_size(overlay, f"{path}-wal"):
        return False
    with system.FileIO(overlay.readable(path)) as file:
        file.seek(_SQLITE_VERSION_OFFSET)
        return file.read(1) == _SQLITE_WAL_VERSION


def _dbm(overlay: Overlay, path: str, call: Arguments) -> str:
    """The database is one or more files, named by adding to `path`."""
    files = [overlay.locate(path + suffix) for suffix in _DBM_SUFFIXES]
    together = [file.actual for file in files] == [files[0].actual + suffix for suffix in _DBM_SUFFIXES]
    if call.get(1, "flags", "r").startswith("r") and together:
        return overlay.readable(path)
    for file in files:
        if file.mode:
            _update(overlay, file.path, call)
    return _update(overlay, path, call)


def _lmdb(overlay: Overlay, path: str, call: Arguments) -> str:
    place = overlay.locate(path)
    if call.get(3, "readonly"):
        real = overlay.merged(path)
        if real.rstrip("/") != place.upper and not overlay.is_direct(place):
            call.kwargs["lock"] = False  # A reader would otherwise write to the lock file.
        return real
    if S_ISDIR(place.mode) and _lower_size(overlay, f"{path}/data.mdb"):
        _update(overlay, f"{path}/data.mdb", call)
    return _update(overlay, path, call)


def _lower_size(overlay: Overlay, path: str) -> int:
    """How much a write would have to copy."""
    place = overlay.locate(path)
    needs_copy = S_ISREG(place.mode) and not place.upper_mode and not overlay.is_direct(place)
    return system.lstat(place.actual).st_size if needs_copy else 0


NATIVES: dict[str, tuple[Native, ...]] = {
    "torch": (
        Native("_C.PyTorchFileWriter.__init__", 1, "", _write),
        Native("_C.PyTorchFileReader.__init__", 1, "", _read),
        Native("_C.ScriptModule.save", 1, "filename", _write),
        Native("_C.ScriptModule._save_for_mobile", 1, "filename", _write),
        Native("_C.ScriptFunction.save", 1, "filename", _write),
        Native("_C.import_ir_module", 1, "", _read),
        Native("_C._autograd._ProfilerResult.save", 1, "", _write),
        Native("_C._distributed_c10d.FileStore.__init__", 1, "file_name", _update),
        Native("UntypedStorage.from_file", 0, "filename", _mapped_storage),
        Native("from_file", 0, "filename", _mapped_storage),
    ),
    "safetensors._safetensors_rust": (
        Native("serialize_file", 1, "filename", _write),
        Native("safe_open", 0, "filename", _read),
    ),
    "tokenizers": (
        Native("Tokenizer.save", 1, "path", _write),
        Native("Tokenizer.from_file", 0, "path", _read),
        Native("models.Model.save", 1, "folder", _update),
        Native("models.BPE.read_file", 0, "vocab", _read),
        Native("models.BPE.read_file", 1, "merges", _read),
        Native("models.BPE.from_file", 0, "vocab", _read),
        Native("models.BPE.from_file", 1, "merges", _read),
        Native("models.WordLevel.read_file", 0, "vocab", _read),
        Native("models.WordLevel.from_file", 0, "vocab", _read),
        Native("models.WordPiece.read_file", 0, "vocab", _read),
        Native("models.WordPiece.from_file", 0, "vocab", _read),
    ),
    "sentencepiece": (Native("SentencePieceProcessor.LoadFromFile", 1, "arg", _read),),
    "numpy": (Native("memmap.__new__", 1, "filename", _mapped_array),),
    "h5py": (Native("File.__init__", 1, "name", _by_mode(2)), Native("is_hdf5", 0, "fname", _read)),
    "pyarrow": (Native("memory_map", 0, "path", _by_mode(1)),),
    "pyarrow.parquet": (
        Native("ParquetWriter.__init__", 1, "where", _write),
        Native("ParquetFile.__init__", 1, "source", _read),
        Native("ParquetDataset.__init__", 1, "path_or_paths", _read_folder),
        Native("read_metadata", 0, "where", _read),
        Native("read_schema", 0, "where", _read),
    ),
    "pyarrow.feather": (Native("write_feather", 1, "dest", _write), Native("read_table", 0, "source", _read)),
    "cv2": (
        Native("imwrite", 0, "filename", _write),
        Native("imread", 0, "filename", _read),
        Native("VideoWriter", 0, "filename", _write),
        Native("VideoCapture", 0, "filename", _read),
    ),
    "lmdb": (Native("open", 0, "path", _lmdb),),
    "_sqlite3": (Native("connect", 0, "database", _database),),
    **dict.fromkeys(("_dbm", "_gdbm"), (Native("open", 0, "filename", _dbm),)),
    "subprocess": (Native("Popen.__init__", 10, "cwd", _read),),
}


@functools.cache
def install() -> None:
    for name, natives in NATIVES.items():
        # A .pth file may have imported it already, and other modules may have copied its functions.
        importers = list(sys.modules.values()) if name in sys.modules else []
        after_import(name, functools.partial(_wrap_all, natives, importers))


def _wrap_all(natives: tuple[Native, ...], importers: list[ModuleType], module: ModuleType) -> None:
    for native in natives:
        *owners, name = native.attribute.split(".")
        # In a release that lacks one, the system's denial is what is left.
        with contextlib.suppress(AttributeError, TypeError):
            owner = functools.reduce(getattr, owners, module)
            original = getattr(owner, name)
            wrapper = (
                _class_wrapper(original, native) if isinstance(original, type) else _wrapper(original, native)
            )
            is_static = isinstance(owner, type) and (
                native.position == 0 or isinstance(vars(owner).get(name), staticmethod)
            )
            wrapper = staticmethod(wrapper) if is_static else wrapper
            patches.replace(owner, **{name: wrapper})
            for holder in (owner, *importers):
                aliases = [
                    alias for alias, value in getattr(holder, "__dict__", {}).items() if value is original
                ]
                patches.replace(holder, **dict.fromkeys(aliases, wrapper))


def _wrapper(original: Callable[..., Any], native: Native) -> Callable[..., Any]:
    @functools.wraps(original, updated=())
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = Arguments(args, kwargs)
        given = call.get(native.position, native.keyword)
        try:
            overlay = calls.overlay()
            if overlay and (real := _redirected(overlay, native, given, call)) is not given:
                call.set(native.position, native.keyword, real)
            return original(*call.args, **call.kwargs)
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    return wrapper


def _redirected(overlay: Overlay, native: Native, given: Any, call: Arguments) -> Any:
    if isinstance(given, list):
        return [_redirected(overlay, native, each, call) for each in given]
    if isinstance(given, str | bytes | os.PathLike) and (path := os.fsdecode(given)) and "://" not in path:
        try:
            real = native.redirect(overlay, path, call)
        except NotADirectoryError:
            # Some libraries strike out `a.png/..` by its spelling, and would then reach a real file.
            if os.pardir in path.split("/"):
                raise
            real = _below_file(overlay, path)
        return given if real == path else real
    return given


def _below_file(overlay: Overlay, path: str) -> str:
    """A real path that goes through a file as this one does, so that the library fails in its own way."""
    try:
        return overlay.locate(path).actual
    except NotADirectoryError:
        parent, name = os.path.split(path)
        return os.path.join(_below_file(overlay, parent), name)


def _class_wrapper(original: type, native: Native) -> type:
    """For a native class that can be neither changed nor subclassed."""
    members = {
        "__call__": staticmethod(_wrapper(original, native)),
        "__instancecheck__": lambda _, instance: isinstance(instance, original),
        "__getattr__": lambda _, name: getattr(original, name),
    }
    stand_in: type = type("StandIn", (type,), members)(
        original.__name__, (), {"__module__": original.__module__}
    )
    return stand_in

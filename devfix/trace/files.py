"""Traces on disk: the parts that running processes append to, and the finished file."""

import contextlib
import json
import os
import time
import typing
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from devfix.common import plaindata
from devfix.common.errors import DevfixError
from devfix.common.temporary import NO_ROOM
from devfix.common.version import __version__
from devfix.trace.model import Trace
from devfix.trace.records import Cut, Lines, Mismatch, Progress, Record
from devfix.trace.redacted import for_storing, while_running
from devfix.trace.settings import PREPARED_MARK

FORMAT = "devfix-trace"
VERSION = 1
MAX_TRACE_BYTES = 256 * 2**20
MAX_LINE_BYTES = 4 * 2**20
INTACT_MARK = "intact"
"""A file among the parts. A process that finds no room for a record removes it, which takes no room."""
_LINES_FILE = "lines"

_RECORD_TYPES: dict[str, type[Record]] = {kind.__name__: kind for kind in typing.get_args(Record)}


class PartWriter:
    """Appends records to this process's own part of a trace.

    Each record is one `write` to a file opened just for it. So there is no buffer to lose in a kill, no lock
    to inherit in a fork, and no descriptor for the program to close.
    """

    def __init__(self, folder: str, *, keeps_open: bool = False) -> None:
        """`keeps_open` is for very many records, since the sandbox's monitor must approve each `open`."""
        self._folder, self._keeps_open = folder, keeps_open
        self._names: dict[int, str] = {}
        # A line may run at exit, when this module's globals are gone.
        self._lines_file, self._appending = _LINES_FILE, os.O_WRONLY | os.O_APPEND | os.O_CREAT
        # The program's own tests may mock these later.
        self._write, self._close, self._getpid = os.write, os.close, os.getpid
        self._fstat = getattr(os.fstat, "__wrapped__", os.fstat)
        self._kept: dict[str, tuple[int, os.stat_result]] = {}
        # The shadow's wrapper would look up the path each time, only to let the write through.
        self._open = getattr(os.open, "__wrapped__", os.open)
        self._unlink = getattr(os.unlink, "__wrapped__", os.unlink)

    def write(self, record: Record) -> None:
        if not self._folder:
            return
        if isinstance(record, Progress | Cut | Mismatch):
            self._append(PREPARED_MARK, b"")
        pid = self._getpid()
        name = self._names.get(pid) or self._names.setdefault(pid, f"{time.monotonic_ns():020}-{pid}.jsonl")
        self._append(name, _encode(while_running(record)))

    def write_line(self, key: str) -> None:
        """That a line ran. There are many of these, so they go to one plain list for all processes."""
        self._append(self._lines_file, f"{key}\n".encode())

    @staticmethod
    def line_key(path: str, number: int) -> str:
        """It can be part of a Python name."""
        return f"{number}_{os.fsencode(path).hex()}"

    @staticmethod
    def line_of(key: str) -> tuple[str, int]:
        number, _, path = key.partition("_")
        return os.fsdecode(bytes.fromhex(path)), int(number)

    def _append(self, name: str, data: bytes) -> None:
        try:
            is_kept = self._keeps_open and bool(data)
            descriptor = self._kept_open(name) if is_kept else self._opened(name)
            try:
                while data:
                    data = data[self._write(descriptor, data) :]
            finally:
                if not is_kept:
                    self._close(descriptor)
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            with contextlib.suppress(FileNotFoundError):
                self._unlink(f"{self._folder}/{INTACT_MARK}")

    def _opened(self, name: str) -> int:
        descriptor: int = self._open(f"{self._folder}/{name}", self._appending, 0o600)
        return descriptor

    def _kept_open(self, name: str) -> int:
        """The program may have closed the descriptor, and the number may now be that of its own file."""
        try:
            descriptor, then = self._kept[name]
            now = self._fstat(descriptor)
            if (now.st_dev, now.st_ino) == (then.st_dev, then.st_ino):
                return descriptor
        except (KeyError, OSError):
            pass
        descriptor = self._opened(name)
        self._kept[name] = descriptor, self._fstat(descriptor)
        return descriptor


class PartReader:
    """Follows the parts in a folder while they grow."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._offsets: dict[str, int] = {}
        self._records: dict[str, list[Record]] = {}

    def poll(self) -> list[Record]:
        """The records written since the last call. A line that is still unfinished is left for the next."""
        fresh = []
        for name in sorted(name for name in os.listdir(self._folder) if name.endswith(".jsonl")):
            offset = self._offsets.get(name, 0)
            with open(self._folder / name, "rb") as part:
                part.seek(offset)
                lines = part.read().split(b"\n")[:-1]
            self._offsets[name] = offset + sum(len(line) + 1 for line in lines)
            try:
                records = [record for line in lines if (record := _decode(json.loads(line)))]
            except ValueError as error:
                raise DevfixError(f"a traced process wrote a damaged record: {error}") from None
            self._records.setdefault(name, []).extend(records)
            fresh += records
        return fresh

    @property
    def records(self) -> list[Record]:
        """Everything polled so far, process by process, so that the order does not depend on the polling."""
        return [record for name in sorted(self._records) for record in self._records[name]]

    def lines(self) -> list[Lines]:
        """Those that have run so far, in any process."""
        numbers = defaultdict(set)
        with contextlib.suppress(FileNotFoundError), open(self._folder / _LINES_FILE, "rb") as file:
            try:
                for key in set(file.read().split(b"\n")[:-1]):
                    path, number = PartWriter.line_of(key.decode())
                    numbers[path].add(number)
            except ValueError as error:
                raise DevfixError(f"a traced process wrote a damaged record: {error}") from None
        return [Lines(path, tuple(sorted(numbers[path]))) for path in sorted(numbers)]


def write_trace(path: str | os.PathLike[str], trace: Trace) -> None:
    """Replace `path` in one step, so that a failure leaves what was there."""
    trace = for_storing(trace)
    header = {"format": FORMAT, "version": VERSION, "devfix": __version__}
    content = b"".join([_line(header), *map(_encode, trace), _line({"end": len(trace.records)})])
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(content)  # A pipe or a device must not be replaced.
        else:
            _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise DevfixError(f"cannot write the trace {path}: {error.strerror}") from None


def read_trace(path: str | os.PathLike[str]) -> Trace:
    """It is redacted, since an earlier release may have written it."""
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_TRACE_BYTES:
                raise _too_large(path)
            _check_header(path, file.readline(1024))
            return for_storing(Trace(_read_records(path, file)))
    except OSError as error:
        raise DevfixError(f"cannot read the trace {path}: {error.strerror}") from None


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".devfix-{os.urandom(6).hex()}.tmp")
    try:
        draft.write_bytes(content)
        os.replace(draft, path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _check_header(path: object, line: bytes) -> None:
    try:
        header = json.loads(line)
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise DevfixError(f"{path} is not a devfix trace; record one with `devfix trace -o PATH PROGRAM`")
    version = header.get("version")
    if type(version) is not int or version < 1:
        raise DevfixError(f"the trace {path} is damaged: its header has no valid version")
    if version > VERSION:
        raise DevfixError(
            f"the trace {path} has format version {version}, which is newer than this devfix "
            f"({__version__}) can read; upgrade devfix"
        )


def _read_records(path: object, file: BinaryIO) -> Iterator[Record]:
    count = size = 0
    while line := file.readline(MAX_LINE_BYTES + 1):
        size += len(line)
        if size > MAX_TRACE_BYTES:
            raise _too_large(path)
        if len(line) > MAX_LINE_BYTES:
            raise DevfixError(f"line {count + 2} of {path} is over the limit of {MAX_LINE_BYTES >> 20} MiB")
        try:
            value = json.loads(line, object_hook=_check_path)
            if isinstance(value, dict) and "record" not in value and "end" in value:
                if value["end"] != count or file.read(1024).strip():
                    raise ValueError("the footer does not match the records")
                return
            record = _decode(value)
        except (ValueError, RecursionError) as error:
            if not line.endswith(b"\n"):
                break
            raise DevfixError(f"the trace {path} is damaged at line {count + 2}: {error}") from None
        count += 1
        if record:
            yield record
    raise DevfixError(f"the trace {path} is cut off after {count} records; copy or record it again")


def _check_path(value: dict[str, Any]) -> dict[str, Any]:
    path = value.get("path")
    if isinstance(path, str) and (path.startswith("/") or ".." in path.split("/") or "\0" in path):
        raise ValueError(f"the path {path[:80]!r} is outside the project")
    return value


def _too_large(path: object) -> DevfixError:
    return DevfixError(f"the trace {path} is over the limit of {MAX_TRACE_BYTES >> 20} MiB")


def _line(value: dict[str, Any]) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def _encode(record: Record) -> bytes:
    return _line({"record": type(record).__name__, **plaindata.dump(record)})


def _decode(value: Any) -> Record | None:
    """None for a type of record that a later release added."""
    if not isinstance(value, dict) or not isinstance(value.get("record"), str):
        raise ValueError("this is not a record")
    kind = _RECORD_TYPES.get(value["record"])
    return plaindata.load(kind, value) if kind else None

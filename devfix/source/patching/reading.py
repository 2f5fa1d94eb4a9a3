"""Reads the project's files as text that encodes back to the very same bytes."""

import codecs
import re
import tokenize
from pathlib import Path

from devfix.common.errors import DevfixError
from devfix.source.patching import notebook
from devfix.source.text import Source

_CELL = re.compile(r"(.+\.ipynb)#([0-9]+)", re.DOTALL)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def split_cell(path: str) -> tuple[str, int | None]:
    """The file, and the number of the cell if the path names one."""
    match = _CELL.fullmatch(path)
    return (match[1], int(match[2])) if match else (path, None)


def is_cell(path: str) -> bool:
    return split_cell(path)[1] is not None


def split_lines(text: str) -> list[str]:
    """Lines as Python counts them, with their endings. `str.splitlines` would also split at a form feed."""
    return _LINE.findall(text)


def read_source(root: Path, path: str) -> Source:
    file, cell = split_cell(path)
    return source_in(read_bytes(root, file), file, cell)


def source_in(data: bytes, file: str, cell: int | None) -> Source:
    return _decode(data, file) if cell is None else Source(notebook.read_cell(data, cell))


def real_path(root: Path, file: str) -> Path:
    """Where the file is, past any symlinks. Paths come from traces, which may come from anywhere."""
    try:
        real = (root / file).resolve()
    except (OSError, RuntimeError, ValueError) as error:
        raise DevfixError(f"cannot read {file}: {error}") from None
    if not real.is_relative_to(root.resolve()):
        raise DevfixError(f"{file} lies outside the project, {root}")
    return real


def read_bytes(root: Path, file: str) -> bytes:
    path = real_path(root, file)
    try:
        if path.suffix == ".ipynb":
            notebook.check_size(path.stat().st_size, file)
        return path.read_bytes()
    except OSError as error:
        raise DevfixError(f"cannot read {file}: {error.strerror}") from None


def declared_encoding(data: bytes) -> str:
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    # tokenize is stricter than Python: it wants these two lines in UTF-8, and ended by LF.
    lines = [line.decode("ascii", "ignore").encode() + b"\n" for line in data.splitlines()[:2]] or [b""]
    lines[0] = mark + lines[0]
    return tokenize.detect_encoding(iter(lines).__next__)[0]


def _decode(data: bytes, file: str) -> Source:
    try:
        encoding = declared_encoding(data)
        source = Source(data.decode(encoding), encoding)
        if source.text.encode(encoding) != data:
            raise DevfixError(f"{file} cannot be written back as {encoding} without changing other bytes")
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise DevfixError(f"cannot decode {file}: {error}") from None
    return source

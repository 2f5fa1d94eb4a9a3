"""Reads the cells of a Jupyter notebook. It needs only the standard library, so the runtime shares it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devfix.common.errors import DevfixError

MAX_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Cell:
    number: int
    """From 1, counting cells of every kind."""
    text: str
    tags: tuple[str, ...]


def check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise DevfixError(
            f"{name} is larger than {MAX_BYTES // 2**20} MiB, the limit for a notebook; clear its outputs"
        )


def read_cells(path: Path) -> list[Cell]:
    try:
        check_size(path.stat().st_size, path.name)
        return code_cells(path.read_bytes(), path.name)
    except OSError as error:
        raise DevfixError(f"cannot read {path}: {error.strerror}") from None


def code_cells(data: bytes, name: str) -> list[Cell]:
    check_size(len(data), name)
    try:
        document = json.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise DevfixError(f"{name} is not a notebook: {error}") from None
    try:
        language = document.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        if not language.lower().startswith("python"):
            raise DevfixError(f"{name} is a notebook in {language}, not Python")
        cells = enumerate(document["cells"], 1)
        return [_cell(number, cell) for number, cell in cells if cell["cell_type"] == "code"]
    except (AttributeError, KeyError, TypeError):
        raise DevfixError(f"{name} is not a notebook in format 4") from None


def _cell(number: int, cell: dict[str, Any]) -> Cell:
    if not isinstance(cell["source"], str | list):
        raise TypeError
    return Cell(number, "".join(cell["source"]), tuple(cell.get("metadata", {}).get("tags", ())))

"""Ties the file that a `%%writefile` cell makes to that cell, in each process that runs it.

In the shadow, the file has a comment where the cell has the magic. It names the cell, and gives every line of
code the number that it has there.
"""

import contextlib
import json
import re
from pathlib import Path

from devfix.common.errors import DevfixError
from devfix.source.ipynb import read_cells
from devfix.source.magics import written_module

_COMMENT = re.compile(r"\s*# devfix: from cell (?P<number>\d+) of (?P<notebook>\".*\")\n")


def heading(notebook: str, number: int, text: str) -> str:
    """What goes above the body of that cell."""
    blank_lines = len(f"{text[: text.index('%')]}.".splitlines()) - 1
    return "\n" * blank_lines + f"# devfix: from cell {number} of {json.dumps(notebook)}\n"


def cell_behind(file: Path, root: Path) -> tuple[str, str] | None:
    """The path and text of the cell, if the file still holds just that."""
    with contextlib.suppress(OSError, ValueError, DevfixError):
        content = file.read_text(encoding="utf-8")
        if found := _COMMENT.match(content):
            notebook, number = json.loads(found["notebook"]), int(found["number"])
            for cell in read_cells(root / notebook):
                if cell.number == number and written_module(cell.text):
                    body = cell.text.lstrip().splitlines()[1:]
                    if "\n".join(body).rstrip() == "\n".join(content[found.end() :].splitlines()).rstrip():
                        return f"{notebook}#{number}", cell.text
    return None

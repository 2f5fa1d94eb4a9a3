"""Makes the code that IPython compiles carry the positions of the cell's own text.

IPython drops leading blank lines, joins continued magics, and compiles the code under `%time` on its own.
"""

import ast
import linecache
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_TIMED = ("<timed exec>", "<timed eval>", "<magic-timeit>")


@dataclass
class _Cell:
    lines: list[str]
    filename: str
    on_filename: Callable[[str, int], None] | None
    rewrite: Callable[[ast.Module], ast.Module] | None


class CellCompiler:
    """Stands in for a shell's `compile`. Between `begin` and `end`, what is compiled belongs to one cell."""

    def __init__(self, compiler: Any) -> None:
        self.original = compiler
        self._cell: _Cell | None = None

    def begin(
        self,
        text: str,
        *,
        filename: str = "",
        on_filename: Callable[[str, int], None] | None = None,
        rewrite: Callable[[ast.Module], ast.Module] | None = None,
    ) -> None:
        """Without a `filename`, IPython chooses one, and `on_filename` is told it and the cell's number."""
        self._cell = _Cell(_LINE_BREAK.split(text), filename, on_filename, rewrite)

    def end(self) -> None:
        self._cell = None

    def is_running_cell(self) -> bool:
        return self._cell is not None and _running_line(self._cell.filename) is not None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)

    def __call__(self, source: Any, filename: str, *args: Any, **kwargs: Any) -> CodeType:
        if self._cell and filename in _TIMED:
            filename = self._cell.filename
        code: CodeType = self.original(source, filename, *args, **kwargs)
        return code

    def cache(self, code: str, number: int = 0, *args: Any, **kwargs: Any) -> str:
        chosen: str = self.original.cache(code, number, *args, **kwargs)
        cell = self._cell
        if cell is None:
            return chosen
        if not cell.filename and cell.on_filename:
            cell.on_filename(chosen, number)
        cell.filename = cell.filename or chosen
        # No modification time, as IPython does it, so that linecache never drops the entry.
        linecache.cache[cell.filename] = (0, None, [line + "\n" for line in cell.lines], cell.filename)
        return cell.filename

    def ast_parse(self, source: str, *args: Any, **kwargs: Any) -> Any:
        tree = self.original.ast_parse(source, *args, **kwargs)
        cell = self._cell
        if cell is None:
            return tree
        _realign(tree, _LINE_BREAK.split(source), cell.lines, _running_line(cell.filename) or 1)
        return cell.rewrite(tree) if cell.rewrite else tree


def _running_line(filename: str) -> int | None:
    """While a cell runs, what compiles more of it is the magic on this line."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename != filename:
        frame = frame.f_back
    return frame.f_lineno if frame else None


def _realign(tree: ast.AST, parsed: list[str], cell: list[str], first_line: int) -> None:
    places = _places(parsed, cell, first_line)

    def moved(line: int, column: int) -> tuple[int, int]:
        line, shift = places[line - 1]
        return line, max(0, min(column + shift, len(cell[line - 1].encode())))

    node: Any
    for node in ast.walk(tree):
        if getattr(node, "end_lineno", None):
            start, end = moved(node.lineno, node.col_offset), moved(node.end_lineno, node.end_col_offset)
            (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset) = start, max(start, end)


def _places(parsed: list[str], cell: list[str], first_line: int) -> list[tuple[int, int]]:
    """For each parsed line, its line in the cell and how many bytes further right it stands there."""
    places, unused = [], [index for index in range(first_line - 1, len(cell)) if cell[index].strip()]
    index = min(first_line, len(cell)) - 1
    for line in parsed:
        shift = 0
        if code := line.strip():
            found = next((at for at, each in enumerate(unused) if cell[each].rstrip().endswith(code)), None)
            if unused:
                index = unused[found or 0]
                del unused[: (found or 0) + 1]
            if found is not None:
                shift = len(cell[index].rstrip().encode()) - len(line.rstrip().encode())
            while found is None and unused and cell[unused[0] - 1].endswith("\\"):
                del unused[0]
        places.append((index + 1, shift))
    return places

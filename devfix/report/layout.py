"""Puts text on a console. Nothing here reads markup, and nothing unprintable gets through."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from devfix.report.plain import printable

_GAP = "  "


class Row(NamedTuple):
    place: str
    code: str
    note: str


def styled(*parts: str | tuple[str, str]) -> Text:
    """Each part is a text, or a text and its style."""
    pairs = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((printable(text), style) for text, style in pairs))


def print_line(console: Console, text: Text) -> None:
    """Never broken or cropped, so that code can be copied."""
    console.print(text, soft_wrap=True)


def print_prose(console: Console, text: Text, indent: int = 0, hang: int = 2) -> None:
    """Wrapped on a terminal. In a pipe it stays one line, for grep."""
    margin = " " * indent
    width = max(console.width - indent, 20 + hang)
    if not console.is_terminal or text.cell_len <= width:
        print_line(console, Text(margin) + text)
        return
    first = text.wrap(console, width, overflow="fold")[0]
    first.rstrip()
    print_line(console, Text(margin) + first)
    rest = text[len(text) - len(text.plain[len(first) :].lstrip()) :]
    for line in rest.wrap(console, width - hang, overflow="fold"):
        line.rstrip()
        print_line(console, Text(margin + " " * hang) + line)


def print_rows(console: Console, rows: Sequence[Row], indent: int = 2) -> None:
    """In three columns if they fit, else with each note beneath its code."""
    if not rows:
        return
    rows = [Row(*map(printable, row)) for row in rows]
    place_width, code_width, note_width = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    code_column = indent + place_width + len(_GAP)
    fits = code_column + code_width + len(_GAP) + note_width <= console.width
    is_cramped = console.is_terminal and code_column + code_width > console.width and code_column > 24
    for place, code, note in rows:
        line = styled(" " * indent, (place, "cyan"))
        if is_cramped:
            print_line(console, line)
            line, code_column = Text(), indent + 2
        line += styled(" " * (code_column - line.cell_len), code)
        if fits:
            line += styled(" " * (code_width - cell_len(code)), _GAP, (note, "yellow"))
        elif console.is_terminal:
            line.truncate(console.width, overflow="ellipsis")
        line.rstrip()
        print_line(console, line)
        if note and not fits:
            print_prose(console, styled((note, "yellow")), code_column + 2, hang=0)

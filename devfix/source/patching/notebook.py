"""Edits a notebook's cells in its original bytes, so that outputs, metadata and layout stay as they were."""

import difflib
import functools
import json
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from devfix.common.errors import DevfixError
from devfix.source.ipynb import check_size, code_cells
from devfix.source.magics import mask_magics

__all__ = ["check_size", "mask_magics", "read_cell", "replace_cells"]

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_PUNCTUATION = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Value(NamedTuple):
    """Where a JSON value lies in the text."""

    start: int
    end: int


def read_cell(data: bytes, number: int) -> str:
    cells = _texts(data)
    if number not in cells:
        raise DevfixError(f"the notebook has no code cell {number}")
    return cells[number]


def replace_cells(data: bytes, cells: Mapping[int, str]) -> bytes:
    changed = [number for number in cells if cells[number] != read_cell(data, number)]
    text = data.decode()
    places = list(_children(text, _member(text, text.index("{"), "cells").start))
    for number in sorted(changed, reverse=True):
        source = _member(text, places[number - 1].start, "source")
        text = (
            text[: source.start]
            + _rewritten(text[source.start : source.end], cells[number])
            + text[source.end :]
        )
    return text.encode()


@functools.lru_cache(maxsize=1)
def _texts(data: bytes) -> dict[int, str]:
    return {cell.number: cell.text for cell in code_cells(data, "the file")}


def _children(text: str, start: int) -> Iterator[_Value]:
    """The items of the array at `start`, or the keys and values of the object, in turn."""
    position = start + 1
    while True:
        gap = _PUNCTUATION.match(text, position)
        assert gap
        if text[gap.end()] in "]}":
            return
        _, position = _DECODER.raw_decode(text, gap.end())
        yield _Value(gap.end(), position)


def _member(text: str, start: int, name: str) -> _Value:
    children = _children(text, start)
    pairs = zip(children, children, strict=True)
    return {json.loads(text[key.start : key.end]): value for key, value in pairs}[name]


def _rewritten(source: str, new_text: str) -> str:
    """`source` is a JSON string or array of lines. Lines that stay keep their spelling."""
    encode = functools.partial(json.dumps, ensure_ascii=source.isascii())
    if source.startswith('"'):
        return encode(new_text)
    items = list(_children(source, 0))
    new_lines = _LINE.findall(new_text)
    if not items:
        return encode(new_lines)
    spelled = [source[item.start : item.end] for item in items]
    result = [encode(line) for line in new_lines]
    matcher = difflib.SequenceMatcher(None, json.loads(source), new_lines, autojunk=False)
    for old, new, size in matcher.get_matching_blocks():
        result[new : new + size] = spelled[old : old + size]
    opening, closing = source[: items[0].start], source[items[-1].end :]
    separator = source[items[0].end : items[1].start] if len(items) > 1 else "," + opening[1:]
    return opening + separator.join(result) + closing

"""Edits as replacements of whole lines, which is all that a review suggestion can express."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate

from devfix.source.patching.edits import by_path, in_order, splice
from devfix.source.text import Edit, Source

_GIT_LINE = re.compile(r"[^\n]*\n|[^\n]+")


@dataclass(frozen=True)
class LineReplacement:
    """Lines are as git has them: numbered from 1, ended by LF alone, with their endings and any BOM."""

    path: str
    line: int
    end_line: int
    """Inclusive. An insertion repeats a neighbouring line."""
    old: str
    new: str
    edits: tuple[Edit, ...]


def line_replacements(sources: Mapping[str, Source], edits: Iterable[Edit]) -> list[LineReplacement]:
    """In source order, never two on one line. Making them all gives the text that the edits give."""
    return [
        replacement
        for path, group in by_path(edits).items()
        for replacement in _in_source(path, sources[path], group)
        if replacement.old != replacement.new
    ]


def _in_source(path: str, source: Source, edits: list[Edit]) -> Iterable[LineReplacement]:
    lines = _GIT_LINE.findall(source.text) or [""]
    starts = [0, *accumulate(map(len, lines[:-1]))]
    for first, last, group in _sharing_lines(starts, in_order(source.text, edits)):
        offset = starts[first - 1]
        old = "".join(lines[first - 1 : last])
        new = splice(old, [replace(edit, start=edit.start - offset, end=edit.end - offset) for edit in group])
        # An edit that ends with a line break reaches the next line without changing it.
        if last > first and _GIT_LINE.findall(new)[-1:] == [lines[last - 1]]:
            old, new, last = old.removesuffix(lines[last - 1]), new.removesuffix(lines[last - 1]), last - 1
        mark = "\ufeff" if first == 1 and source.encoding == "utf-8-sig" else ""
        yield LineReplacement(path, first, last, mark + old, mark + new, tuple(group))


def _sharing_lines(starts: list[int], edits: list[Edit]) -> list[tuple[int, int, list[Edit]]]:
    groups: list[tuple[int, int, list[Edit]]] = []
    for edit in edits:
        first, last = bisect_right(starts, edit.start), bisect_right(starts, edit.end)
        if groups and groups[-1][1] == first:
            groups[-1] = (groups[-1][0], last, [*groups[-1][2], edit])
        else:
            groups.append((first, last, [edit]))
    return groups

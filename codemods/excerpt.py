"""Parses some lines of a file, and tells where each node lies in the whole."""

import difflib
import re
from collections import defaultdict
from collections.abc import Sequence

import libcst as cst
from libcst.metadata import CodePosition, MetadataWrapper, PositionProvider

from .chunks import Chunk

LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Excerpt:
    def __init__(
        self, file: Sequence[str], lines: range, left_out: Sequence[Chunk], opening: Sequence[str] = ()
    ) -> None:
        """A `pass` stands in for each chunk that is left out. `opening` is put in front of the lines."""
        self._lines, self._numbers = list(opening), [lines.start] * len(opening)
        stand_ins: dict[int, Chunk] = {}
        start = lines.start
        for chunk in left_out:
            self._lines += [*file[start : chunk.lines.start], f"{chunk.indent}pass\n"]
            self._numbers += range(start, chunk.lines.start + 1)
            stand_ins[len(self._lines)] = chunk
            start = chunk.lines.stop
        self._lines += file[start : lines.stop]
        self._numbers += range(start, lines.stop + 1)
        self.module = cst.parse_module("".join(self._lines))
        self._printed_lines = LINE.findall(self.module.code)
        self._positions = MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)
        family = _Family()
        self.module.visit(family)
        self.parents, self.children = family.parents, family.children
        self.stand_ins: dict[cst.CSTNode, Chunk] = {
            node: stand_ins[line]
            for node in self.parents
            if isinstance(node, cst.SimpleStatementLine)
            and (line := self._positions[node].start.line) in stand_ins
        }

    def bounds(self, node: cst.CSTNode) -> tuple[tuple[int, int], tuple[int, int]]:
        """The file's line and column, both from 0, at which `node` starts and ends."""
        position = self._positions[node]
        return self._in_file(position.start), self._in_file(position.end)

    def _in_file(self, position: CodePosition) -> tuple[int, int]:
        index, column = position.line - 1, position.column
        if index >= min(len(self._lines), len(self._printed_lines)):
            return self._numbers[-1], 0
        line, printed = self._lines[index], self._printed_lines[index]
        # libcst does not print a few bytes back, such as the space in `except E :`.
        if line != printed:
            blocks = difflib.SequenceMatcher(None, printed, line, autojunk=False).get_matching_blocks()
            column = next((b + column - a for a, b, size in blocks if a <= column <= a + size), column)
        return self._numbers[index], column


class _Family(cst.CSTVisitor):
    def __init__(self) -> None:
        self.parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self.children: dict[cst.CSTNode, list[cst.CSTNode]] = defaultdict(list)
        self._open: list[cst.CSTNode] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        if self._open:
            self.parents[node] = self._open[-1]
            self.children[self._open[-1]].append(node)
        self._open.append(node)
        return not isinstance(
            node, cst.BaseParenthesizableWhitespace | cst.TrailingWhitespace | cst.EmptyLine
        )

    def on_leave(self, original_node: cst.CSTNode) -> None:
        self._open.pop()

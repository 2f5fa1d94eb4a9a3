"""Cuts a long file into chunks of statements that libcst can parse one at a time.

`ast` finds the places, since it is some twenty times faster.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

LINES_PER_CHUNK = 60
_WORD = re.compile(r"\w+")


@dataclass(eq=False)
class Chunk:
    """Whole statements from the middle of a block, with the comments that lead up to them."""

    lines: range
    """From 0."""
    statements: Sequence[ast.stmt]
    indent: str
    file: Sequence[str]

    def mentions(self, text: str | re.Pattern[str]) -> bool:
        """Whether it has each of the words in `text`, or a match for it."""
        if isinstance(text, re.Pattern):
            return text.search(self._text) is not None
        words = _WORD.findall(text)
        # A search for the letters is far quicker than splitting into words.
        return all(word in self._text for word in words) and (not words or self._words.issuperset(words))

    @cached_property
    def _text(self) -> str:
        return "".join(self.file[self.lines.start : self.lines.stop])

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(_WORD.findall(self._text))


def in_module(tree: ast.Module, file: Sequence[str]) -> list[Chunk]:
    """The first indented block stays, since libcst takes the file's indentation from it."""
    first = next((each for each in tree.body if any(_is_indented(one, file) for one in _blocks(each))), None)
    return list(_in_block(tree.body, file, first))


def inside(statements: Sequence[ast.stmt], file: Sequence[str]) -> Iterator[Chunk]:
    """Those in the blocks of these statements, in order."""
    for statement in statements:
        if _end(statement) - statement.lineno > LINES_PER_CHUNK:
            for block in _blocks(statement):
                yield from _in_block(block, file, None)


def _in_block(block: Sequence[ast.stmt], file: Sequence[str], kept: ast.stmt | None) -> Iterator[Chunk]:
    """A block keeps its first and last statements, which say where it starts and ends."""
    start, indent = 0, ""
    for index, statement in enumerate(block[:-1]):
        if start and _end(statement) - _end(block[start - 1]) < LINES_PER_CHUNK:
            continue
        if (following := _indent_after(statement, block[index + 1], file)) is None:
            continue
        group = block[start : index + 1]
        if start and kept not in group:
            yield Chunk(range(_end(block[start - 1]), _end(statement)), group, indent, file)
        else:
            yield from inside(group, file)
        start, indent = index + 1, following
    yield from inside(block[start:], file)


def _indent_after(statement: ast.stmt, following: ast.stmt, file: Sequence[str]) -> str | None:
    """That of the next statement. None if a cut here would change which of the two a line belongs to."""
    index = end = _end(statement)
    if following.lineno <= end or file[end - 1].rstrip("\r\n").endswith("\\"):
        return None
    while file[index].lstrip(" \t")[0] in "#\r\n":
        index += 1
    indent = _indent_of(file[index])
    is_plain = file[index][len(indent)] not in "\f\\"
    return (
        indent if is_plain and all(indent.startswith(_indent_of(each)) for each in file[end:index]) else None
    )


def _blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    clauses = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    blocks = [getattr(each, "body", []) for each in clauses]
    blocks += [getattr(statement, "orelse", []), getattr(statement, "finalbody", [])]
    return [each for each in blocks if each]


def _is_indented(block: Sequence[ast.stmt], file: Sequence[str]) -> bool:
    return 0 < block[0].col_offset == len(_indent_of(file[block[0].lineno - 1]))


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _end(statement: ast.stmt) -> int:
    return statement.end_lineno or statement.lineno

"""Which lines of a changed file can take a comment."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from devfix.source.text import Source

_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")


@dataclass(frozen=True)
class DiffLine:
    hunk: int
    old_line: int | None
    """None if the line was added."""
    text: str


@dataclass(frozen=True)
class FileDiff:
    old_path: str
    lines: dict[int, DiffLine]
    """By their numbers in the new file."""

    @classmethod
    def parse(cls, old_path: str, patch: str | None) -> "FileDiff":
        """The services leave out the patch of a large or binary file."""
        return cls(old_path, dict(_new_side(patch or "")))

    def covers(self, first: int, last: int) -> bool:
        lines = [self.lines.get(number) for number in range(first, last + 1)]
        return None not in lines and len({line.hunk for line in lines if line}) == 1

    def agrees_with(self, source: Source) -> bool:
        """False if the report was made from another text, such as that of a merge commit."""
        traced = source.text.split("\n")
        return all(
            0 < number <= len(traced) and _bare(traced[number - 1]) == _bare(line.text)
            for number, line in self.lines.items()
        )


def _new_side(patch: str) -> Iterator[tuple[int, DiffLine]]:
    hunk = old = new = 0
    for row in patch.split("\n"):
        if header := _HUNK_HEADER.match(row):
            hunk, old, new = hunk + 1, int(header[1]), int(header[2])
        elif hunk and row.startswith("-"):
            old += 1
        elif hunk and row.startswith("+"):
            yield new, DiffLine(hunk, None, row[1:])
            new += 1
        elif hunk and row.startswith(" "):
            yield new, DiffLine(hunk, old, row[1:])
            old, new = old + 1, new + 1


def _bare(line: str) -> str:
    """Git may convert line endings at checkout, and a service may drop a BOM."""
    return line.removeprefix("\ufeff").removesuffix("\r")

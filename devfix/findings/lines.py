"""Between the offsets of edits and the lines and columns of locations."""

import bisect
import re


class Lines:
    """The lines of a text. Unlike `str.splitlines`, only LF, CRLF and CR end one."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._starts = [0, *(match.end() for match in re.finditer(r"\r\n|\r|\n", text))]

    def __len__(self) -> int:
        """The empty line after a final line ending counts, since an edit can point at it."""
        return len(self._starts)

    def text(self, line: int) -> str:
        """Without its ending."""
        end = self._starts[line] if line < len(self._starts) else len(self._text)
        return self._text[self._starts[line - 1] : end].rstrip("\r\n")

    def position(self, offset: int) -> tuple[int, int]:
        """The line, from 1, and the column, from 0."""
        line = bisect.bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1]

"""The text of a file or cell, and a change to it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    """A file or cell as it was traced."""

    text: str
    """Decoded, with its own line endings and no BOM. Only LF, CRLF and CR end a line."""
    encoding: str = "utf-8"
    """`utf-8-sig` if there is a BOM, so `text.encode(encoding)` is always the original bytes."""


@dataclass(frozen=True)
class Edit:
    """Replaces `text[start:end]` of a source. Insertions at one offset go in ascending `order`."""

    path: str
    start: int
    end: int
    text: str
    order: int = 0

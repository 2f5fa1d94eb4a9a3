"""What posting needs from a service, and how devfix knows its own comments again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from devfix.common.errors import DevfixError
from devfix.forges.diff import FileDiff

SUMMARY = "summary"


@dataclass(frozen=True)
class Comment:
    key: str
    """The same on every run that has the same thing to say about the same code."""
    body: str
    path: str
    line: int
    end_line: int


@dataclass(frozen=True)
class Posted:
    """A comment or summary that an earlier run left."""

    key: str
    body: str
    address: str
    """Its path in the API."""
    line: int | None = None
    """Where it now starts. None for a summary, or if its lines have changed since."""
    has_replies: bool = False


class Refused(DevfixError):
    """The service would not put these comments on their lines."""

    def __init__(self, message: str, comments: Sequence[Comment]) -> None:
        super().__init__(message)
        self.comments = comments


class Forge(Protocol):
    name: str
    """How people refer to the request: `#12` or `!12`."""
    commit: str
    """The commit that the report was made from."""

    def is_current(self) -> bool:
        """Whether the request is open and that commit is still its head."""

    def changed_files(self) -> dict[str, FileDiff]: ...

    def suggestion_tag(self, replacement: str, line_count: int) -> str | None:
        """The tag of the code fence. None if the service cannot take this replacement."""

    def posted(self, marker: "Marker") -> list[Posted]:
        """Oldest first."""

    def publish(self, comments: Sequence[Comment], summary: str, earlier: Posted | None) -> bool:
        """Returns whether it made a new summary, in place of bringing the earlier one up to date."""

    def rewrite(self, posted: Posted, body: str) -> None: ...

    def retire(self, posted: Posted) -> None:
        """Removes what is no longer true, but never a person's reply."""


@dataclass(frozen=True)
class Marker:
    """A hidden first line. It counts only there, where text from a report never stands."""

    label: str = "default"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9]+([._-][A-Za-z0-9]+)*", self.label) or len(self.label) > 60:
            raise DevfixError("a label is up to 60 letters and digits, joined by `.`, `_` or `-`")

    def mark(self, key: str, text: str) -> str:
        return f"<!-- devfix {self.label} {key} -->\n\n{text}"

    def key_of(self, body: str | None) -> str | None:
        match = re.match(rf"<!-- devfix {re.escape(self.label)} (\w+) -->", body or "")
        return match[1] if match else None

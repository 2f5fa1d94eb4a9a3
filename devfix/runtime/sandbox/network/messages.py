"""HTTP requests and responses, whichever library sends them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

Headers = Iterable[tuple[str, str]]

# The Hugging Face Hub takes a list of files to describe as a POST. `load_dataset` needs the real answer.
_QUERY = re.compile(r"https?://[^/]+/api/(models|datasets|spaces)/([^/]+/){1,2}paths-info/[^/]+")


class Request(NamedTuple):
    client: str
    """Each library keeps a body in its own form."""
    method: str
    url: str
    headers: Headers

    def get(self, name: str) -> str:
        return _header(self.headers, name)

    @property
    def only_reads(self) -> bool:
        """A WebSocket starts with a GET too, and can then send anything."""
        method = self.method.upper()
        is_query = method == "POST" and _QUERY.fullmatch(self.url)
        return bool(is_query) or (method in ("GET", "HEAD") and not self.get("upgrade"))


class Head(NamedTuple):
    status: int
    reason: str
    headers: Headers

    def get(self, name: str) -> str:
        return _header(self.headers, name)

    @property
    def length(self) -> int | None:
        text = self.get("content-length").strip()
        return int(text) if text.isdecimal() else None

    def encode(self) -> bytes:
        lines = [
            f"HTTP/1.1 {self.status} {self.reason}",
            *(f"{name}: {value}" for name, value in self.headers),
        ]
        return "\r\n".join([*lines, "", ""]).encode("latin-1")


def _header(headers: Headers, name: str) -> str:
    return next((value for each, value in headers if each.lower() == name), "")

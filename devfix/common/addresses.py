"""Network addresses, as `--allow-network` takes them and reports show them."""

import fnmatch
import os
import re
import urllib.parse
from collections.abc import Iterable
from typing import NamedTuple

EVERYWHERE = "*"
_HOST_AND_PORT = re.compile(
    r"(?:\[([0-9a-f:.]+)\]|([\w*.-]+))(?::(\d{1,5}))?|([0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)"
)


class Address(NamedTuple):
    host: str
    """A name or an IP address. For a Unix socket, its absolute path, or `@` and its abstract name."""
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Raises ValueError if `text` is no `HOST[:PORT]` and no socket."""
        if text.startswith(("/", "@")):
            return cls(os.path.realpath(text) if text[0] == "/" else text)
        found = _HOST_AND_PORT.fullmatch(text.lower())
        if not found or int(found[3] or 1) not in range(1, 65536):
            raise ValueError(text)
        return cls(found[1] or found[2] or found[4], int(found[3]) if found[3] else None)

    @classmethod
    def of_url(cls, url: str) -> "Address":
        parts = urllib.parse.urlsplit(url)
        return cls(parts.hostname or "", parts.port or (443 if parts.scheme in ("https", "wss") else 80))

    @property
    def is_socket_file(self) -> bool:
        return self.host.startswith(("/", "@"))

    def is_among(self, allowed: Iterable["Address"]) -> bool:
        """An allowed address with no port stands for every port, and may have `*` in its host."""
        return any(
            each.port in (None, self.port)
            and (self.host == each.host or ("*" in each.host and fnmatch.fnmatchcase(self.host, each.host)))
            for each in allowed
        )

    def __str__(self) -> str:
        if self.port is None:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

"""Gathers the secrets that are known by value, and replaces them and any others in a text."""

import functools
import json
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

from devfix.common.redaction import sources
from devfix.common.redaction.names import is_secret, looks_random
from devfix.common.redaction.shapes import Span, secrets_in

REDACTED = "REDACTED"
"""A plain word, since a shell or Markdown would give `***` a meaning."""

_SHORTEST = 4
"""A shorter secret is replaced only beside its name."""
_SHORTEST_INSIDE_WORDS = 12
_URL_PATH = re.compile(r"\w+://[^/]+(/.{8,})")


class Secrets:
    """Those of this process's environment and command line, and of whatever else is given."""

    def __init__(
        self,
        commands: Iterable[Sequence[str]] = (),
        *,
        folder: Path | None = None,
        error: BaseException | None = None,
    ) -> None:
        named = [*sources.in_environment()]
        # A program may take its options out of `sys.argv`, or put anything in.
        for words in (sys.orig_argv, [each for each in sys.argv if isinstance(each, str)], *commands):
            named += sources.in_command(words)
        named += sources.in_dotenv(folder) if folder else ()
        named += sources.in_variables(error) if error is not None else ()
        self._patterns = {pattern for pair in named for pattern in _patterns(*pair)}

    def redact(self, text: str) -> str:
        """All are found before any is replaced, since one may overlap another."""
        spans: list[Span] = [*secrets_in(text)]
        spans += (found.span() for pattern in self._patterns for found in pattern.finditer(text))
        pieces, position = [], 0
        for start, end in sorted(spans):
            if start >= position:
                pieces += [text[position:start], REDACTED]
            position = max(position, end)
        return "".join(pieces) + text[position:]

    def redact_command(self, words: Sequence[str]) -> tuple[str, ...]:
        pairs = zip(("", *words), words, strict=False)
        named = {pair for pair in sources.in_command(words) if is_secret(*pair)}
        return tuple(REDACTED if pair in named else self.redact(pair[1]) for pair in pairs)

    def shortened(self, text: str, most: int) -> str:
        """Redacted, then cut between words, so that a secret that is known only later stays whole."""
        text = self.redact(text)
        if len(text) <= most:
            return text
        return text[: max(text.rfind(" ", 0, most - 3), 0)] + "..."


@functools.lru_cache(maxsize=4096)
def _patterns(name: str, value: str) -> tuple[re.Pattern[str], ...]:
    found = [value[start:end] for start, end in secrets_in(value)]
    if is_secret(name, value.strip()):
        # An error may give one line of a key, or only the path of a webhook.
        found += [value.strip(), *filter(looks_random, re.split(r"\s|\\n", value)), *_URL_PATH.findall(value)]
    spellings = {each for secret in found for each in _spellings(secret) if len(each) >= _SHORTEST}
    return tuple(map(_pattern, spellings - {REDACTED}))


def _spellings(secret: str) -> Iterator[str]:
    """As it is written in a URL, in a shell's command, in JSON and by `repr`."""
    for text in secret, unquote(secret):
        data = text.encode(errors="backslashreplace")
        yield from (text, quote(data, safe=""), quote(data), quote_plus(data), shlex.quote(text).strip("'"))
        yield from (repr(text)[1:-1], json.dumps(text)[1:-1])


def _pattern(secret: str) -> re.Pattern[str]:
    if len(secret) >= _SHORTEST_INSIDE_WORDS or not secret.isalpha():
        return re.compile(re.escape(secret))
    # A password such as `test` leaves `latest` and `test.py` alone.
    return re.compile(rf"(?<!\w){secret}(?!\w|\.py)")

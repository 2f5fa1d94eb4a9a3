"""Finds the secrets that a text gives away by itself: by their shape, or by the name beside them.

A report may come from a stranger, so the patterns are anchored or bounded.
"""

import re
from collections.abc import Iterator

from devfix.common.redaction.names import is_secret, suspicion_of

Span = tuple[int, int]

_PREFIXED = (
    r"(?:hf|api_org|gh[pousr]|npm|gsk|r8|[sr]k_live|[sr]k_test)_[A-Za-z0-9]{20,}",
    r"(?:github_pat_|wandb_v1_|gl(?:pat|cbt|dt|ptt|rt)-|xox[abeprs]-|pypi-AgE|ya29\.|AIza|sk-)[\w-]{20,}",
    r"A[KS]IA[A-Z0-9]{16}",
    r"dapi[0-9a-f]{32}",
    r"eyJ[\w-]{8,}\.eyJ[\w.-]+",  # A JSON Web Token
)
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        rf"(?<![\w-])({'|'.join(_PREFIXED)})",
        r"(?s)-----BEGIN [A-Z ]{,20}PRIVATE KEY-----(.+?)(?=-----END|\Z)",
        # In a URL: the password, which may hold a stray @ or /, or a token in place of the user.
        r"""://[^\s/:@'"\[]{,256}:(?!\d+[/,])([^\s'"/]{1,512}|[^\s'"@]{1,512})@""",
        r"""https?://([^\s/:@'"]{16,512}):?(?:x-oauth-basic)?@""",
        r"""(?i)[?&](?:amp;)?(?:[\w-]{,20}-)?(?:sig|signature|credential|policy|key|code|jwt|auth|hmac)"""
        r"""=([^\s&'"<>)`]+)""",
        # The webhooks of Slack, Discord and Telegram. Errors often give the path without the host.
        r"/services/T[A-Z0-9]+/B[A-Z0-9]+/(\w+)",
        r"/api/webhooks/\d+/([\w-]+)",
        r"/bot\d+:([\w-]{20,})",
        r"""(?i)authorization['"]?(?:[:=]|(?<=['"]),) ?b?['"]?(?:[a-z]{3,10} )([^\s'"`]{8,})""",
        r"""(?i)authorization['"]?(?:[:=]|(?<=['"]),) ?b?['"]?([^\s'"`]{16,})""",
        r"(?i)\bbearer ([\w+/=.~-]{16,})",
        r"""(?i)\bcookie['"]?: ?b?['"]?([\w-]+=[^\n'"]+)""",
        r"""(?<![\w-])(?:-u|--user|--auth)(?:', '|[ =]['"]?)[^\s:'"]{1,256}:(?!\d+\b|//)([^\s'"]+)""",
    )
]
# `--name value`, also as items of a list; `name=value`; and `name: value`, also as an item of a dict.
# Not `host:port`, and not the `Class::test` of pytest.
_NAME = re.compile(
    r"""(?<![\w.-])(?:(?P<option>--?[A-Za-z][\w.-]{,80})(?:['"],)? (?!-)"""
    r"""|(?P<name>[\w.-]{1,80})(?:=| = |\\?['"]?(?P<colon>:)(?!:|\d{1,5}\b) ?))"""
)
_VALUE = re.compile(
    r"""b?(?P<quote>\\?['"])(?P<quoted>[^\n]{,4096}?)(?P=quote)|['"]?(?P<bare>[^\s'"`,;&)\]}]{1,4096})"""
)
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{,11}[.:]?")
_CODE = re.compile(r"self\.|args\.|[\w.]*[(\[{]|\$")


def secrets_in(text: str) -> Iterator[Span]:
    for shape in _SHAPES:
        yield from (found.span(1) for found in shape.finditer(text))
    end = 0
    for named in _NAME.finditer(text):
        name = named["option"] or named["name"]
        if named.start() < end or not suspicion_of(name) or not (value := _VALUE.match(text, named.end())):
            continue
        if bare := value["bare"]:
            # As in "invalid token: expired", and in "pass --token to log in".
            is_prose = (named["option"] or named["colon"]) and _PLAIN_WORD.fullmatch(bare)
            if is_prose or _CODE.match(bare):
                continue
        group = "bare" if bare else "quoted"
        if is_secret(name, value[group]):
            end = value.end()
            yield value.span(group)

"""Whether a value is a secret, going by the name of its variable, option, header or key."""

import functools
import re
from typing import Literal

Suspicion = Literal[
    "password",  # any value is a secret
    "token",  # so is any that is not a small number, a mark of a vocabulary or a very short word
    "key",  # only one that looks drawn at random
]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(r"(password|passwd|passphrase|secret|_pwd|_pw)$")
_TOKEN = re.compile(
    r"(token|webhook(_ur[il])?|cookie|(^|_)(pass|pat)"
    r"|(api|access|secret|private|auth|account|app|license|signing|encryption|master|subscription)_?key)$"
)
_KEY = re.compile(r"(^|_)(tokens?|keys?|apikey|secrets?|password|auth|creds?|credentials?|signature)(_|$)")
# In machine learning most tokens are pieces of text, and most passes go over data.
_OF_A_MODEL = re.compile(
    r"(^|_)(pad|eos|bos|unk|sep|cls|mask|start|end|stop|special|placeholder|initializer|image|class|next|per"
    r"|forward|backward|num|first|last)_(token|pass)$"
)
_SWITCHES = frozenset(("", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null", "auto"))
_NO_TOKEN = re.compile(r".{,3}|[\d.e-]{,7}|<.*>|\[.*\]")
_ENCODED = re.compile(r"[\w+/=.:~-]{16,}")
_RANDOM = re.compile(r"(?<![^\W_])(?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[^\W_]{12}|[a-zA-Z]{24}|(-[\da-f]{4}){3}-")


@functools.lru_cache(maxsize=4096)
def suspicion_of(name: str) -> Suspicion | None:
    """`HF_TOKEN`, `--hub-token`, `db.password` and `apiKey` are all read as words."""
    words = "_".join(_WORD.findall(name)).lower()
    if _PASSWORD.search(words):
        return "password"
    if _TOKEN.search(words) and not _OF_A_MODEL.search(words):
        return "token"
    return "key" if _KEY.search(words) else None


def is_secret(name: str, value: str) -> bool:
    suspicion = suspicion_of(name)
    if suspicion is None or value.lower() in _SWITCHES:
        return False
    if suspicion == "key":
        return looks_random(value)
    return suspicion == "password" or not _NO_TOKEN.fullmatch(value)


def looks_random(value: str) -> bool:
    is_file = value.startswith(("/", "./", "~/")) and not value.endswith("=")
    return not is_file and bool(_ENCODED.fullmatch(value) and _RANDOM.search(value))

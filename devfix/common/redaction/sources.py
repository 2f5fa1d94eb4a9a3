"""The places where a program keeps its secrets. Each function gives names with their values."""

import contextlib
import os
import re
import shlex
import traceback
import types
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

from devfix.common.redaction.names import suspicion_of

Named = Iterator[tuple[str, str]]

_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export +)?([\w.-]+) *= *(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*?)(?: +#.*)?$)""", re.MULTILINE
)
_AT_START = dict(os.environ)
"""A program may remove a variable once it has read it."""
_MAX_VALUES = 20_000
_MAX_ITEMS = 200
_MAX_HOPS = 3
_LONGEST_WORD = 7


def in_environment() -> Named:
    yield from _AT_START.items()
    yield from ((name, value) for name, value in list(os.environ.items()) if isinstance(value, str))


def in_command(words: Sequence[str]) -> Named:
    """`--name value`, `--name=value` and Hydra's `name=value`. Any word may also hold a URL."""
    for before, word in zip(("", *words), words, strict=False):
        is_value = before.startswith("-") and "=" not in before and not word.startswith("--")
        yield before if is_value else "", word
        name, equals, value = word.partition("=")
        if equals and " " not in name:
            yield name, value.strip("'\"")
        # As in `bash -c "python train.py --token X"`.
        with contextlib.suppress(ValueError):
            if " " in word and len(inner := shlex.split(word)) > 1:
                yield from in_command(inner)


def in_dotenv(folder: Path) -> Named:
    """The nearest `.env`, in the folder or above it."""
    files = (each / ".env" for each in (folder, *folder.parents))
    try:
        text = next(filter(os.path.isfile, files)).read_text(encoding="utf-8", errors="replace")
    except (StopIteration, OSError):
        return
    yield from ((name, "".join(value)) for name, *value in _ASSIGNMENT.findall(text))


def in_variables(error: BaseException) -> Named:
    """What the failing code held, such as the settings that it read from a file."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    scopes = [*(dict(frame.f_locals) for frame in frames), *(frame.f_globals for frame in frames)]
    pending = deque((names, 0) for names in scopes)
    seen: dict[int, object] = {}
    room = _MAX_VALUES
    while pending and room > 0:
        names, hops = pending.popleft()
        if id(names) in seen:
            continue
        seen[id(names)] = names
        items = list(dict.items(names))[: _MAX_ITEMS if hops else None]
        room -= len(items)
        for name, value in items:
            if type(value) is str:
                suspicion = suspicion_of(name) if type(name) is str else None
                # A tokenizer's `token` is a short word.
                is_word = suspicion == "token" and len(value) <= _LONGEST_WORD and value.isalpha()
                if suspicion and not is_word:
                    yield name, value
            elif hops < _MAX_HOPS and (parts := _parts(value)) is not None:
                pending.append((parts, hops + 1))


def _parts(value: object) -> dict[str, object] | None:
    kind = type(value)
    if issubclass(kind, dict):
        return cast(dict[str, object], value)
    if issubclass(kind, type | types.ModuleType | types.FunctionType):
        return None
    try:
        parts = object.__getattribute__(value, "__dict__")
    except Exception:  # A proxy may compute it.
        return None
    return parts if type(parts) is dict else None

"""Finds the values that a program's YAML, JSON, TOML and INI files give to a key."""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from devfix.analysis.device_strings import spelled
from devfix.analysis.programs import Project

_YAML = ("yaml", "ruamel", "omegaconf", "hydra", "yacs")
_TOML = ("tomllib", "tomli", "toml", "tomlkit")
PARSERS = {
    ".yaml": _YAML,
    ".yml": _YAML,
    ".json": ("json",),
    ".toml": _TOML,
    ".ini": ("configparser",),
    ".cfg": ("configparser",),
}
"""By suffix, the packages that read such a file."""
_MOST_BYTES = 200_000
_HOLDS_SETTINGS = re.compile(r"(?i)conf|cfg|setting|param|opt")
_COMMENT = re.compile(r"(^|\s)[#;].*")
_ENTRY = re.compile(r"""(\w+)["']?\s*[:=]\s*(\[[\d, ]*\]|["']?[\w:.-]+)""")
_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False, "null": None}


class Entry(NamedTuple):
    value: object
    place: str
    """Such as `config.yaml:3`."""


class ConfigFiles:
    """Goes by the last part of a key, which is written alike in all these formats."""

    def __init__(self, project: Project, root: Path, paths: Sequence[str]) -> None:
        self._project, self._root, self._paths = project, root, paths
        self._read_by = functools.cache(self._find_read_by)
        self._entries = functools.cache(self._find_entries)

    def entries(self, key: str, reader: str) -> list[Entry]:
        """In the files that the program around the file `reader` may read."""
        paths = self._read_by(self._project.program(reader)) if self._paths else []
        return [each for path in paths for each in self._entries(path).get(key, ())]

    def _find_read_by(self, program: frozenset[str]) -> list[str]:
        """Of each format, the files that it names. If it names none, its user may pass any."""
        project = self._project
        packages = {target.partition(".")[0] for each in program for target in project.aliases(each).values()}
        texts = (spelled(node) for each in program for node in project.nodes(each))
        names = {each.rpartition("/")[2] for each in texts if each}
        found = []
        for parsers in dict.fromkeys(PARSERS.values()):
            alike = [each for each in self._paths if each.endswith(_suffixes(parsers))]
            named = [each for each in alike if each.rpartition("/")[2] in names]
            # Hydra joins a file with those in the folders beside it, and JSON is also used for data.
            if (named and "hydra" not in packages) or packages.isdisjoint(parsers):
                found += named
            else:
                found += [each for each in alike if "json" not in parsers or _HOLDS_SETTINGS.search(each)]
        return found

    def _find_entries(self, path: str) -> dict[str, list[Entry]]:
        found = defaultdict(list)
        for number, line in enumerate(self._lines(path), 1):
            for key, text in _ENTRY.findall(_COMMENT.sub("", line).replace("{", ",")):
                found[key].append(Entry(_value(text), f"{path}:{number}"))
        return found

    def _lines(self, path: str) -> Iterator[str]:
        file = self._root / PurePosixPath(path)
        with contextlib.suppress(OSError):
            if file.is_file() and file.stat().st_size <= _MOST_BYTES:
                yield from file.read_text(encoding="utf-8", errors="replace").splitlines()


def _suffixes(parsers: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(suffix for suffix, each in PARSERS.items() if each == parsers)


def _value(text: str) -> object:
    if text.startswith("["):
        return tuple(map(int, re.findall(r"\d+", text)))
    if text[0] in "\"'":
        return text[1:]
    return int(text) if re.fullmatch(r"-?\d+", text) else _WORDS.get(text.lower(), text)

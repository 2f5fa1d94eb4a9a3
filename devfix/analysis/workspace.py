"""The project's sources, read and parsed when first needed."""

import contextlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path, PurePosixPath

import libcst as cst

from devfix.analysis.imports import Imports, quick_imports
from devfix.analysis.library import is_distribution, library_files
from devfix.analysis.parsed_file import ParsedFile
from devfix.analysis.parsing import parse_source, shares_globals
from devfix.analysis.unknown import Unknown
from devfix.common.bundled import codemods
from devfix.findings.lines import Lines
from devfix.findings.model import Location
from devfix.source.listing import Contents, read_untraced
from devfix.source.magics import mask_magics
from devfix.source.patching import is_cell, split_cell
from devfix.source.text import Edit, Source
from devfix.trace.model import Trace
from devfix.trace.records import Binding, Frame, Span


@dataclass(frozen=True, eq=False)
class Site:
    """A traced frame, found in its source."""

    frame: Frame
    location: Location
    source: ParsedFile
    node: cst.CSTNode
    bindings: Mapping[str, Binding]
    shares_globals: bool = False
    """With the other cells of a notebook."""

    @property
    def path(self) -> str:
        return self.location.path

    @property
    def call(self) -> cst.Call | None:
        return self.node if isinstance(self.node, cst.Call) else None

    @property
    def device_argument(self) -> cst.BaseExpression | None:
        return codemods.syntax.device_argument(self.source, self.call) if self.call else None

    @property
    def device_expression(self) -> cst.BaseExpression | None:
        """The device argument or, if that is a local variable, what it was assigned."""
        named = self.device_argument
        return self.source.value_of(named) if named else None

    @property
    def function(self) -> str:
        return self.frame.function.rpartition(".")[2]

    def shares_scope(self, other: "Site") -> bool:
        return self.source.scope_of(self.node) is other.source.scope_of(other.node)

    def placed(self, edits: Sequence[codemods.Edit]) -> tuple[Edit, ...]:
        return tuple(Edit(self.path, edit.start, edit.end, edit.text, edit.order) for edit in edits)


class Workspace:
    def __init__(
        self,
        sources: Mapping[str, Source],
        exclude: Sequence[str] = (),
        root: Path | None = None,
        trace: Trace | None = None,
    ) -> None:
        """With a `root`, the files that did not run are read too, but never rewritten.

        If `trace` is of a lifted run, only the library's are.
        """
        self._lifted = trace if trace is not None and trace.is_lifted else None
        self.sources = sources
        self._root = root
        self._words: dict[str, frozenset[str]] = {}
        self._resolved: Imports | None = None
        self._exclude = [pattern.removeprefix("./").rstrip("/") for pattern in exclude]
        self._parsed: dict[str, ParsedFile | None] = {}
        self._lines: dict[str, list[bytes]] = {}
        self._positions: dict[str, Lines] = {}

    def with_sources(self, more: Mapping[str, Source]) -> "Workspace":
        return Workspace({**self.sources, **more}, self._exclude, self._root, self._lifted)

    def with_trace(self, trace: Trace) -> "Workspace":
        """For a run that has gone on, and added to `sources`. What was parsed need not be again."""
        later = Workspace(self.sources, self._exclude, self._root, trace)
        later._parsed = {path: each for path, each in self._parsed.items() if each}
        return later

    def is_excluded(self, path: str) -> bool:
        file = PurePosixPath(split_cell(path)[0])
        return any(
            fnmatch(str(part), pattern) for part in (file, *file.parents[:-1]) for pattern in self._exclude
        )

    def parsed(self, path: str) -> ParsedFile | None:
        """The whole file. None for one that must not or cannot be rewritten."""
        if source := self._opened(path):
            source.parse_all()
        return source if source and source.is_intact else None

    def _opened(self, path: str) -> ParsedFile | None:
        """Of a long file, this parses little at first."""
        if path not in self._parsed:
            self._parsed[path] = None
            if path in self.sources and not self.is_excluded(path):
                text = self.sources[path].text
                with contextlib.suppress(*codemods.UNREADABLE):
                    self._parsed[path] = ParsedFile(
                        mask_magics(text) if is_cell(path) else text, parse_source(path, text)
                    )
        return self._parsed[path]

    def text_of(self, path: str) -> str:
        source = self.sources.get(path) or self._untraced.sources.get(path)
        return source.text if source else ""

    def shares_globals(self, path: str) -> bool:
        return shares_globals(path, self.text_of(path))

    def words_in(self, path: str) -> frozenset[str]:
        if path not in self._words:
            self._words[path] = frozenset(re.findall(r"\w+", self.text_of(path)))
        return self._words[path]

    def mentions(self, path: str, word: str) -> bool:
        if path in self._words:
            return word in self._words[path]
        # A search that starts with the letters is far quicker than splitting a file into words.
        text = self.text_of(path)
        if word not in text or not re.fullmatch(r"\w+", word):
            return False
        return bool(re.search(rf"{word}(?<!\w{word})\b", text))

    def linked_to(self, paths: Iterable[str]) -> frozenset[str]:
        """These files, and those that imports join them to. `unknown_beyond` tells whether that is all."""
        return frozenset().union(*map(self.imports.linked_to, paths))

    def unknown_beyond(self, files: frozenset[str]) -> Unknown | None:
        """Why other code of the project may use these files, or be used by them. None if none can."""
        for path, reason in self._untraced.unread.items():
            if path not in self.sources:
                return Unknown(path, reason)
        return self.imports.unknown_beyond(files)

    def may_have_unseen_users(self, path: str) -> bool:
        """Whether it is part of a library, or some of the project's code could not be read."""
        if self._root is None or self._lifted or self._untraced.unread.keys() - self.sources.keys():
            return True
        is_in_package = (self._root / path).with_name("__init__.py").exists()
        return is_in_package and is_distribution(self._root)

    @property
    def imports(self) -> Imports:
        # A patched run may reach files that the first did not.
        if self._resolved is None or not self.sources.keys() <= self._resolved.files:
            files = {*self.sources, *self._untraced.sources}
            self._resolved = Imports(
                files, self.text_of, lambda path: quick_imports(path, self.text_of(path))
            )
        return self._resolved

    @cached_property
    def _untraced(self) -> Contents:
        if self._root is None:
            return Contents(unread={".": "only the files that were given are read"})
        found = read_untraced(self._root, self.sources)
        kept = library_files(self._lifted, found.sources) if self._lifted is not None else found.sources
        callers = (path for path in found.sources if path not in kept)
        return Contents(kept, found.unread | dict.fromkeys(callers, "it is no part of the library"))

    def line(self, path: str, number: int) -> bytes:
        if path not in self._lines:
            self._lines[path] = self.sources[path].text.encode().splitlines() if path in self.sources else []
        return self._lines[path][number - 1] if 0 < number <= len(self._lines[path]) else b""

    def lines_of(self, edits: Iterable[Edit]) -> set[tuple[str, int]]:
        def line(edit: Edit, offset: int) -> int:
            if edit.path not in self._positions:
                self._positions[edit.path] = Lines(self.sources[edit.path].text)
            return self._positions[edit.path].position(offset)[0]

        return {
            (edit.path, number)
            for edit in edits
            for number in range(line(edit, edit.start), line(edit, edit.end) + 1)
        }

    def location(self, span: Span) -> Location:
        def column(line: int, utf8_column: int) -> int:
            return len(self.line(span.path, line)[:utf8_column].decode(errors="ignore"))

        return Location(
            span.path,
            span.line,
            column(span.line, span.column),
            span.end_line,
            column(span.end_line, span.end_column),
        )

    def site(self, frame: Frame, bindings: Sequence[Binding]) -> Site | None:
        source = self._opened(frame.span.path)
        if source is None:
            return None
        at = self.location(frame.span)
        node = source.find(
            source.line_start(at.line) + at.column, source.line_start(at.end_line) + at.end_column
        )
        if node is None or not source.is_intact:
            return None
        named = {each.expression: each for each in bindings}
        return Site(frame, at, source, node, named, self.shares_globals(at.path))

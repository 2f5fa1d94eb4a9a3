"""Writes each fact once, under an id made from its content."""

import dataclasses
import hashlib
from collections.abc import Callable, Sequence
from types import CodeType, FrameType
from typing import TypeVar

from devfix.runtime.core import current_run
from devfix.runtime.core.faults import contained
from devfix.runtime.core.patches import Function
from devfix.runtime.project import Project
from devfix.runtime.record import scope, spelled
from devfix.runtime.record.stack import span_at
from devfix.trace.files import PartWriter
from devfix.trace.records import Frame, Mismatch, Placement, Record, Scope, SourceFile, Span, Visit
from devfix.trace.settings import Settings

Identified = TypeVar("Identified", bound=Scope | Placement | Mismatch)


class Journal:
    def __init__(self, settings: Settings) -> None:
        self.project = Project(settings.root, settings.package)
        self.count = 0
        self.listener: Callable[[Record], None] | None = None
        self.placements: dict[str, Placement] = {}
        current_run.follow(settings, self._start_run)
        self._writer = PartWriter(settings.parts_folder, keeps_open=settings.lift)
        self._written: set[Record] = set()
        self._hashed: set[tuple[str, str]] = set()
        # Caches are keyed by the id of a code object, which must then never be reused.
        self._code: dict[int, CodeType] = {}
        self._spans: dict[tuple[int, int, str], Span] = {}

    def _start_run(self, settings: Settings) -> None:
        self._patched = settings.patched

    def emit(self, record: Record) -> None:
        if record not in self._written:
            self._written.add(record)
            self.count += isinstance(record, Visit | Placement | Mismatch)
            self._writer.write(record)
            if isinstance(record, Placement):
                self.placements[record.id] = record
            if self.listener is not None:
                self.listener(record)

    def write(self, record: Record) -> None:
        """For a record that cannot come twice, and so need not be remembered."""
        self._writer.write(record)

    def contained(self, hook: Function) -> Function:
        return contained(hook, self.emit)

    @staticmethod
    def identify(record: Identified) -> Identified:
        digest = hashlib.blake2b(ascii(record).encode(), digest_size=7).hexdigest()
        return dataclasses.replace(record, id=digest)

    def keep(self, code: CodeType) -> None:
        self._code[id(code)] = code

    def span(self, code: CodeType, offset: int) -> Span:
        self.keep(code)
        path = self.project.path_of(code.co_filename)
        self._note_source(path)
        # Finding a position takes a pass over the code, which is long at the top level of a long file.
        if (key := (id(code), offset, path)) not in self._spans:
            self._spans[key] = span_at(path, code, offset)
        return self._spans[key]

    def frames(self, frames: Sequence[FrameType], scopes: int) -> tuple[Frame, ...]:
        """Describes `frames`, the first `scopes` of them with the names in scope."""
        return tuple(
            Frame(
                self.span(frame.f_code, frame.f_lasti),
                frame.f_code.co_qualname,
                self._scope(frame) if depth < scopes else "",
            )
            for depth, frame in enumerate(frames)
        )

    def _scope(self, frame: FrameType) -> str:
        record = self.identify(scope.described(frame))
        self.emit(record)
        return record.id

    def _note_source(self, path: str) -> None:
        cell = self.project.cells.get(path)
        if (path, cell or "") in self._hashed:
            return
        self._hashed.add((path, cell or ""))
        if cell is None:
            with open(self._patched.get(path) or self.project.root / path, "rb") as file:
                content = file.read()
        else:
            content = cell.encode()
        spelled.read_text(content.decode(errors="replace"))
        self.emit(SourceFile(path, hashlib.sha256(content).hexdigest()))

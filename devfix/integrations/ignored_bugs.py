"""Tells `pytest --devfix-lift` which bugs `devfix fix` is told to ignore, by the same diagnosis."""

from pathlib import Path
from typing import TYPE_CHECKING

from devfix.common.collector import without_collecting
from devfix.config import load_options
from devfix.source.text import Source
from devfix.trace.model import Trace
from devfix.trace.records import Mismatch, Record
from devfix.verify.running.traced_files import add_sources

if TYPE_CHECKING:
    from devfix.analysis.workspace import Workspace


class IgnoredBugs:
    def __init__(self, folder: Path) -> None:
        self.options = load_options(folder)
        self._context: list[Record] = []
        self._sources: dict[str, Source] = {}
        self._workspace: Workspace | None = None
        """Kept, since most of a diagnosis is parsing."""
        self._known: dict[str, bool] = {}

    def note(self, record: Record) -> None:
        if not isinstance(record, Mismatch):
            self._context.append(record)

    def has(self, mismatch: Mismatch) -> bool:
        if mismatch.id not in self._known:
            self._known[mismatch.id] = self._is_ignored(mismatch)
        return self._known[mismatch.id]

    def _is_ignored(self, mismatch: Mismatch) -> bool:
        # A suite with no bug need not import libcst.
        from devfix.analysis.workspace import Workspace
        from devfix.diagnosis.symptoms import Evidence
        from devfix.plan.selection import wanted_symptoms

        options, trace = self.options, Trace([*self._context, mismatch])
        known = len(self._sources)
        add_sources(self._sources, options.root, trace)
        if self._workspace is None:
            self._workspace = Workspace(self._sources, options.exclude, options.root, trace)
        elif len(self._sources) > known:
            self._workspace = self._workspace.with_trace(trace)
        with without_collecting():
            evidence = Evidence(trace, self._workspace)
            return bool(evidence.symptoms) and not wanted_symptoms(evidence, options)

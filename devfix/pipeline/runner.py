"""Runs the program, original or patched, and gives each trace in the positions of the original."""

from collections.abc import Sequence
from pathlib import Path

from devfix.findings.model import Edit, Source
from devfix.launch import Launcher
from devfix.patching import patched_files
from devfix.pipeline.positions import in_original_positions
from devfix.pipeline.traced_files import add_sources
from devfix.trace.model import Trace
from devfix.trace.records import Cut, Escape, Mismatch

_MAX_GUARDS = 8


class Runner:
    def __init__(
        self, launcher: Launcher, root: Path, sources: dict[str, Source], *, fast_forward: bool
    ) -> None:
        self.runs = 0
        self.cuts: tuple[Cut, ...] | None = None
        self._launcher = launcher
        self._root = root
        self._sources = sources
        self._fast_forward = fast_forward
        self._overruled: set[str] = set()

    def first(self) -> Trace:
        """The original program, with its output shown. Later runs end their loops where this one did."""
        trace = self._past_guards({}, quiet=False)
        self.cuts = tuple(trace.all(Cut))
        return trace

    def patched(self, edits: Sequence[Edit]) -> Trace:
        trace = self._past_guards(patched_files(self._root, self._sources, edits), quiet=True)
        add_sources(self._sources, self._root, trace, {edit.path for edit in edits})
        return in_original_positions(trace, self._sources, edits)

    def _past_guards(self, files: dict[str, bytes], *, quiet: bool) -> Trace:
        """A `try` whose error ends the program anyway did not expect it, so the next run heals there."""
        while True:
            self.runs += 1
            trace = self._launcher.run(files, self._overruled, self._fast_forward, self.cuts, quiet)
            escaped = {escape.mismatch for escape in trace.all(Escape)}
            guards = {each.guard for each in trace.all(Mismatch) if each.id in escaped} - self._overruled
            if trace.succeeded or trace.stopped or not guards or len(self._overruled) >= _MAX_GUARDS:
                return trace
            self._overruled |= guards
            quiet = True

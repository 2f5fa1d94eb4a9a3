"""Runs the program, original or patched, and gives each trace in the positions of the original."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from devfix.launch import Launcher, RunSpec
from devfix.launch.lanes import Sealed
from devfix.launch.work_folder import remove_folder
from devfix.source.patching import patched_files
from devfix.source.text import Edit, Source
from devfix.trace.model import Trace
from devfix.trace.records import Cut, DeviceError, Draws, Machine, Mismatch
from devfix.verify.running.caught import TryBlock
from devfix.verify.running.given_patch import GivenPatch, with_paths
from devfix.verify.running.last_items import without_harmful_jumps
from devfix.verify.running.other_way import other_ways
from devfix.verify.running.positions import in_original_positions
from devfix.verify.running.suite import Suite, interrupted, with_outcome
from devfix.verify.running.traced_files import add_sources

_PATIENCE = 5
"""As a multiple of the first run's time. Work that is meant for a real GPU could take days without one."""
_LEAST_SECONDS = 60.0


class Runner:
    def __init__(
        self, launcher: Launcher | Sealed, sources: dict[str, Source], way: RunSpec | None = None
    ) -> None:
        """`way` says how its runs differ from those of the given command."""
        way = way or RunSpec()
        self.files_by_edits = {frozenset[Edit](): way.starts_from} if way.starts_from else {}
        """What a run starts from: the last of these whose edits it has."""
        self.workload, self.prepared_data = launcher.workload, launcher.prepared
        self.is_lifted = self.workload.options.lift
        self.suite = Suite(Trace())
        self.count = 0
        """Of the runs on the main machine, without those that only explain another."""
        self._given: GivenPatch | None = None
        self._launcher, self._root, self._sources = launcher, self.workload.options.root, sources
        self._spec = replace(way, fast_forward=self.workload.may_cut_loops, quiet=True)
        """What all runs have in common."""
        self._healed_tries: set[str] = set()
        """Each `try` that swallows its mismatches, and in which they are therefore healed."""
        self._tested_tries: set[str] = set()
        self._with_gpu: Trace | None = None
        """The original program, to compare with a run that has no GPU."""
        self._seconds = 0.0
        self.passes_without_gpu: bool | None = None
        """Of the original, once it has been tried."""

    def first(self, *, quiet: bool = False, keep_in: Path | None = None) -> Trace:
        """The original program. Later runs end their loops where this one did.

        With `keep_in`, it leaves what exploring starts from: its files there, and its parsers in the trace.
        """
        spec = replace(self._spec, keep_in=keep_in, records_parsers=bool(keep_in))
        trace = self._healed_run((), spec, quiet=quiet)
        self._spec = replace(self._spec, cuts=trace.all(Cut))
        for way in other_ways(trace, self._sources):
            turned = replace(spec, gives_way=(way.gives_way,), cuts=self._spec.cuts)
            kept = keep_in and keep_in.with_name(f"{keep_in.name}-turned")
            other = self._run((), replace(turned, keep_in=kept))
            if other.stopped == "interrupt":
                return with_outcome(interrupted(trace, other), ())
            if way.is_better(other):
                self._spec = replace(self._spec, gives_way=turned.gives_way, cuts=other.all(Cut))
                if keep_in and kept:
                    remove_folder(keep_in)
                    kept.rename(keep_in)
                trace = self._past_refusals(other, (), turned)
                break
        if any(each.gpus for each in trace.all(Machine)) and not trace.is_lifted:
            self._with_gpu = trace
        self.suite = Suite(trace)
        return with_outcome(trace, ())

    def inside(self, package: str, sources: dict[str, Source]) -> "Runner":
        """For the same runs with that installed package traced too. Only its files may be edited there."""
        return Runner(self._launcher, sources, replace(self._spec, package=package))

    def use(self, patch: GivenPatch) -> None:
        """From now on each run with edits runs this patch's files."""
        self._given = patch
        self._sources.update(patch.sources)
        # It may edit code that no test was seen to reach.
        self.suite.runs_in_part = False

    def patched(self, edits: Sequence[Edit], like: Trace) -> Trace:
        """Draws the random numbers that `like` drew."""

        def run(edits: Sequence[Edit], tests: Collection[str] | None) -> Trace:
            return self._healed_run(edits, self.spec_like(like, tests))

        if not self.suite.has_tests:
            return run(edits, None)
        return self.suite.run_patched(self.lines_of(edits), like, partial(run, edits), partial(run, ()))

    def lines_of(self, edits: Sequence[Edit]) -> set[tuple[str, int]]:
        from devfix.analysis.workspace import Workspace

        return Workspace(self._sources).lines_of(edits)

    def spec_like(self, like: Trace, tests: Collection[str] | None) -> RunSpec:
        # `like` may have left out some tests.
        draws = _draws_in(Trace([*like.all(Draws), *self.suite.first.all(Draws)]) if self.is_lifted else like)
        return replace(self._spec, draws=draws, tests=tests)

    def saving_in(self, folder: Path, edits: Sequence[Edit]) -> Trace:
        return self._launch(edits, replace(self._spec, keep_in=folder))

    def on_other_machine(self, edits: Sequence[Edit], gpus: int, like: Trace | None = None) -> Trace:
        """With that many virtual GPUs, whatever the other runs have, and any random numbers of `like`."""
        draws = {} if like is None else _draws_in(like)
        trace = self._run(edits, replace(self.spec_on_machine(gpus), draws=draws))
        if not (edits or gpus):
            self.passes_without_gpu = trace.succeeded
        trace = _with(trace, self._quitting(trace) if self._with_gpu and not gpus else None)
        return with_outcome(trace, self.suite.newly_failed(trace))

    def spec_on_machine(self, gpus: int) -> RunSpec:
        return replace(self._spec, gpus=gpus, timeout=self._patience)

    def healed_without_gpu(self) -> Trace:
        """The original, with the CPU in the place of each GPU that it asks for."""
        workload = replace(self.workload, options=replace(self.workload.options, gpus=0))
        if isinstance(self._launcher, Launcher) and self._launcher.ahead:
            self._launcher.ahead.stop()
        with Launcher(workload, compare=True) as launcher:
            is_sealed = isinstance(self._launcher, Sealed)
            return launcher.run(replace(self._spec, timeout=self._patience, is_sealed=is_sealed))

    @property
    def _patience(self) -> float:
        return max(_LEAST_SECONDS, _PATIENCE * self._seconds)

    def run_tests(
        self, edits: Sequence[Edit], tests: Collection[str] | None, *, plain: bool, seed: int = 0
    ) -> Trace:
        """Only to see which pass. With `plain` nothing is lifted, as in the project's own CI."""
        return self._launch(edits, self.spec_of_tests(tests, plain=plain, seed=seed))

    def spec_of_tests(self, tests: Collection[str] | None, *, plain: bool, seed: int = 0) -> RunSpec:
        return replace(self._spec, tests=tests, plain=plain, seed=seed)

    def completed(self, spec: RunSpec, edits: Sequence[Edit]) -> RunSpec:
        """As the launcher gets it."""
        spec = replace(spec, healed_tries={*self._healed_tries, *spec.healed_tries})
        for needed, folder in self.files_by_edits.items():
            spec = replace(spec, starts_from=folder) if needed.issubset(edits) else spec
        if not (edits and self._given):
            root = Path("/") if spec.package else self._root
            return replace(spec, patched=patched_files(root, self._sources, edits))
        old_paths = self._given.old_paths
        cuts = spec.cuts and with_paths(tuple(spec.cuts), {old: new for new, old in old_paths.items()})
        return replace(spec, patched=self._given.files, cuts=cuts)

    def _launch(self, edits: Sequence[Edit], spec: RunSpec) -> Trace:
        trace = self._launcher.run(self.completed(spec, edits))
        old_paths = self._given.old_paths if edits and self._given else {}
        return Trace(with_paths(trace.records, old_paths)) if old_paths else trace

    def _run(self, edits: Sequence[Edit], spec: RunSpec) -> Trace:
        started = time.monotonic()
        trace = self._launch(edits, spec)
        if self._spec.cuts is None and spec.gpus is None:
            self._seconds = max(self._seconds, time.monotonic() - started)
        add_sources(self._sources, self._root, trace, {edit.path for edit in edits}, spec.package)
        return in_original_positions(trace, self._sources, edits)

    def _healed_run(self, edits: Sequence[Edit], spec: RunSpec, *, quiet: bool = True) -> Trace:
        """Each `try` that catches a mismatch gets one run that heals it there, to see what that changes."""
        self.count += 1
        trace = self._run(edits, replace(spec, quiet=quiet))
        trace = without_harmful_jumps(
            trace,
            spec.cuts,
            self._root,
            self._sources,
            lambda cuts: self._run(edits, replace(spec, cuts=cuts)),
        )
        while trace.stopped != "interrupt" and (block := self._untested_try(trace)):
            self._tested_tries.add(block)
            alike = replace(spec, draws=_draws_in(trace), cuts=trace.all(Cut))
            healed = self._run(edits, replace(alike, healed_tries=[block]))
            if healed.stopped == "interrupt":
                return interrupted(trace, healed)
            if TryBlock(block, trace, healed, self._sources).swallows(partial(self._run, edits, alike)):
                self._healed_tries.add(block)
                trace = healed
        return self._past_refusals(trace, edits, spec)

    def _untested_try(self, trace: Trace) -> str:
        # A fallback from a missing GPU may well compute other tensors, so `_past_refusals` handles it.
        caught = (each for each in trace.all(Mismatch) if each.action == "guarded" and each.kind != "no-gpu")
        return next(
            (each.guard for each in caught if each.guard and each.guard not in self._tested_tries), ""
        )

    def _past_refusals(self, trace: Trace, edits: Sequence[Edit], spec: RunSpec) -> Trace:
        """A program that catches the lack of a GPU, and then leaves its work undone, is healed there."""
        if any(each.gpus for each in trace.all(Machine)):
            return _with(trace, None)
        from devfix.verify.running import quitting

        if not (quitting.ended_without_gpu(trace) and quitting.may_have_quit(trace, self._sources)):
            return _with(trace, None)
        if self._with_gpu is None:
            with_gpu = self.on_other_machine((), 1)
            if with_gpu.stopped == "interrupt":
                return interrupted(trace, with_gpu)
            self._with_gpu = with_gpu
        found = self._quitting(trace)
        blocks = [
            each.guard for each in quitting.refusals(trace) if each.guard not in {"", *self._healed_tries}
        ]
        if found and blocks:
            # An earlier one may be a probe that the program got over.
            self._healed_tries.add(blocks[-1])
            return self._healed_run(edits, spec)
        return _with(trace, found)

    def _quitting(self, trace: Trace) -> DeviceError | None:
        from devfix.verify.running import quitting

        if self._with_gpu is None or not quitting.ended_without_gpu(trace):
            return None
        return quitting.quitting(trace, self._with_gpu, self._sources)


def _with(trace: Trace, found: DeviceError | None) -> Trace:
    """Of the device errors that the program caught, only the one `found` to make it quit is a finding."""
    kept = (each for each in trace if not (isinstance(each, DeviceError) and each.action == "guarded"))
    return Trace([*kept, *filter(None, [found])])


def _draws_in(trace: Trace) -> dict[str, str]:
    devices: dict[str, str] = defaultdict(str)
    for each in trace.all(Draws):
        if each.start == len(devices[each.worker]):
            devices[each.worker] += each.devices
    return devices

"""Runs the program, original or patched, and gives each trace in the positions of the original."""

import functools
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from devfix.launch import Launcher, RunSpec
from devfix.source.patching import patched_files
from devfix.source.text import Edit, Source
from devfix.trace.model import Trace
from devfix.trace.records import Cut, DeviceError, Draws, Machine, Mismatch, Outcome
from devfix.verify.caught import Trial
from devfix.verify.last_items import without_harmful_jumps
from devfix.verify.positions import in_original_positions
from devfix.verify.traced_files import add_sources

_PATIENCE = 5
"""As a multiple of the first run's time. Work that is meant for a real GPU could take days without one."""
_LEAST_SECONDS = 60.0


class Runner:
    def __init__(self, launcher: Launcher, sources: dict[str, Source]) -> None:
        self.runs = 0
        self._cuts: tuple[Cut, ...] | None = None
        self._launcher = launcher
        self._root = launcher.workload.options.root
        self._sources = sources
        self._fast_forward = launcher.workload.may_cut_loops
        self._overruled: set[str] = set()
        """Each `try` that swallows its mismatches, and in which they are therefore healed."""
        self._tried: set[str] = set()
        self._with_gpu: Trace | None = None
        """The original program, to compare with a run that has no GPU."""
        self._seconds = 0.0
        self._tests: Collection[str] | None = None
        """Of a lifted suite, the only tests to run."""

    def first(self) -> Trace:
        """The original program, with its output shown. Later runs end their loops where this one did."""
        trace = self._settled((), {}, quiet=False)
        self._cuts = tuple(trace.all(Cut))
        if any(each.gpus for each in trace.all(Machine)) and not trace.is_lifted:
            self._with_gpu = trace
        return trace

    def patched(self, edits: Sequence[Edit], like: Trace) -> Trace:
        """Draws the random numbers that `like` drew."""
        return self._settled(edits, _draws_in(like), quiet=True)

    def on_other_machine(self, edits: Sequence[Edit], gpus: int, like: Trace | None = None) -> Trace:
        """With that many virtual GPUs, whatever the other runs have, and any random numbers of `like`."""
        timeout = max(_LEAST_SECONDS, _PATIENCE * self._seconds)
        files = patched_files(self._root, self._sources, edits)
        draws = {} if like is None else _draws_in(like)
        trace = self._launcher.run(
            self._spec(patched=files, healed_tries=self._overruled, draws=draws, gpus=gpus, timeout=timeout)
        )
        trace = self._mapped(trace, edits)
        return _with(trace, self._quitting(trace) if self._with_gpu and not gpus else None)

    @property
    def shares_data(self) -> bool:
        return bool(self._launcher.prepared)

    def stop_sharing_data(self) -> None:
        self._launcher.prepared.forget()

    def _spec(self, **fields: Any) -> RunSpec:
        return RunSpec(fast_forward=self._fast_forward, cuts=self._cuts, quiet=True, **fields)

    def _mapped(self, trace: Trace, edits: Sequence[Edit]) -> Trace:
        add_sources(self._sources, self._root, trace, {edit.path for edit in edits})
        return in_original_positions(trace, self._sources, edits)

    def _run(
        self,
        edits: Sequence[Edit],
        draws: Mapping[str, str],
        cuts: Sequence[Cut] | None,
        also_healed: Collection[str] = (),
        *,
        quiet: bool = True,
    ) -> Trace:
        files, started = patched_files(self._root, self._sources, edits), time.monotonic()
        guards = {*self._overruled, *also_healed}
        trace = self._launcher.run(
            RunSpec(
                patched=files,
                healed_tries=guards,
                fast_forward=self._fast_forward,
                cuts=cuts,
                quiet=quiet,
                draws=draws,
                tests=self._tests,
            )
        )
        if self._cuts is None:
            self._seconds = max(self._seconds, time.monotonic() - started)
        return self._mapped(trace, edits)

    def _settled(self, edits: Sequence[Edit], draws: Mapping[str, str], *, quiet: bool) -> Trace:
        """Each `try` that catches a mismatch gets one run that heals it there, to see what that changes."""
        self.runs += 1
        trace = self._run(edits, draws, self._cuts, quiet=quiet)
        replay = functools.partial(self._run, edits, draws)
        trace = without_harmful_jumps(trace, self._cuts, self._root, self._sources, replay)
        while trace.stopped != "interrupt" and (guard := self._untried(trace)):
            self._tried.add(guard)
            alike = functools.partial(self._run, edits, _draws_in(trace), trace.all(Cut))
            healed = alike([guard])
            if healed.stopped == "interrupt":
                return _interrupted(trace, healed)
            if Trial(guard, trace, healed, self._sources).is_swallowed(alike):
                self._overruled.add(guard)
                trace = healed
        return self._past_refusals(trace, edits, draws)

    def _untried(self, trace: Trace) -> str:
        # A fallback from a missing GPU may well compute other tensors, so it is judged in another way.
        caught = (each for each in trace.all(Mismatch) if each.action == "guarded" and each.kind != "no-gpu")
        return next((each.guard for each in caught if each.guard and each.guard not in self._tried), "")

    def _past_refusals(self, trace: Trace, edits: Sequence[Edit], draws: Mapping[str, str]) -> Trace:
        """A program that catches the lack of a GPU, and then leaves its work undone, is healed there."""
        if any(each.gpus for each in trace.all(Machine)):
            return _with(trace, None)
        from devfix.verify import quitting

        if not (quitting.ended_without_gpu(trace) and quitting.may_have_quit(trace, self._sources)):
            return _with(trace, None)
        if self._with_gpu is None:
            with_gpu = self.on_other_machine((), 1)
            if with_gpu.stopped == "interrupt":
                return _interrupted(trace, with_gpu)
            self._with_gpu = with_gpu
        found = self._quitting(trace)
        guards = [each.guard for each in quitting.refusals(trace) if each.guard not in {"", *self._overruled}]
        if found and guards:
            # An earlier one may be a probe that the program got over.
            self._overruled.add(guards[-1])
            return self._settled(edits, draws, quiet=True)
        return _with(trace, found)

    def _quitting(self, trace: Trace) -> DeviceError | None:
        from devfix.verify import quitting

        if self._with_gpu is None or not quitting.ended_without_gpu(trace):
            return None
        return quitting.quitting(trace, self._with_gpu, self._sources)


def _with(trace: Trace, found: DeviceError | None) -> Trace:
    """The other device errors that the program caught have been judged by now, and are no news."""
    kept = (each for each in trace if not (isinstance(each, DeviceError) and each.action == "guarded"))
    return Trace([*kept, *filter(None, [found])])


def _interrupted(trace: Trace, later: Trace) -> Trace:
    return Trace([*(each for each in trace if not isinstance(each, Outcome)), *later.all(Outcome)])


def _draws_in(trace: Trace) -> dict[str, str]:
    devices: dict[str, str] = defaultdict(str)
    for each in trace.all(Draws):
        if each.start == len(devices[each.worker]):
            devices[each.worker] += each.devices
    return devices

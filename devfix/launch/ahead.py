"""Makes the runs that will probably be asked for, on idle cores, while devfix plans or makes another.

A wrong guess costs only time: a trace stands for the very run that made it, and is used once. Runs may
disturb each other, over a port say. So one that had company counts only if it went as expected, and is
otherwise made again, alone.
"""

import contextlib
import dataclasses
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from devfix.common.errors import DevfixError
from devfix.launch.launcher import Launcher
from devfix.launch.room import MOST_LANES, cores, runs_in_memory
from devfix.launch.sandbox import is_self_contained
from devfix.launch.stdin import has_stand_in
from devfix.launch.workload import RunSpec, Workload
from devfix.trace.model import Trace
from devfix.trace.records import Machine

_NVIDIA_DRIVER = "/dev/nvidiactl"
_IMPORTS_BYTES = 2**29
_LEAST_SHARE = 0.75
"""Of the cores that a run kept busy, how many it must still get beside others."""
_LANE_WITHOUT_GPU = 0
"""All runs with no GPU go there, so that they import their libraries once."""


@dataclass(eq=False)
class _Run:
    spec: RunSpec
    has_prepared_data: bool
    has_company: bool = False
    outcome: Future[Trace | None] = field(default_factory=Future)
    abandon: threading.Event = field(default_factory=threading.Event)


def may_run_ahead(workload: Workload) -> bool:
    """Only runs that can change nothing outside their own folders may overlap, or be made in vain."""
    options = workload.options
    is_usual = not (options.portable or options.gpus == 0 or workload.program.is_generated) and has_stand_in()
    is_virtual = options.gpus is not None or options.weightless or not os.path.exists(_NVIDIA_DRIVER)
    return is_usual and is_virtual and sys.platform == "linux" and is_self_contained(options) and cores() > 1


class Ahead(contextlib.AbstractContextManager["Ahead"]):
    """Each lane is a twin of the main launcher, which itself makes only the runs that are asked for."""

    def __init__(self, main: Launcher) -> None:
        self._main = main
        self._twins: dict[int, Launcher] = {}
        self._opened = contextlib.ExitStack()
        self._threads = ThreadPoolExecutor(MOST_LANES)
        self._lock = threading.RLock()
        self._expected: list[_Run] = []
        """Waiting, under way or ready, in the order in which they are to start."""
        self._started: set[_Run] = set()
        self._in_lanes: dict[int, _Run] = {}
        self._in_main: _Run | None = None
        self._width = 1
        """How many runs may go at once. Until the first has shown what one takes, none is made ahead."""
        self._is_main_idle = False
        self._is_as_expected: Callable[[RunSpec, Trace], bool] = lambda *_: False
        main.ahead = self

    def __exit__(self, *error: object) -> None:
        self.stop()
        self._threads.shutdown()
        self._opened.close()

    def import_for(self, spec: RunSpec) -> None:
        """Has the libraries imported for such runs. None of the project's code runs, so any time will do."""
        if self._main.workload.program.kind == "script" and runs_in_memory(_IMPORTS_BYTES) > 1:
            with self._lock:
                self._start(self._new(dataclasses.replace(spec, only_imports=True)), _LANE_WITHOUT_GPU)

    def learn_from(self, first: Trace, is_as_expected: Callable[[RunSpec, Trace], bool]) -> None:
        """How many runs such as that there is room for."""
        main, self._is_as_expected = self._main, is_as_expected
        are_apart = main.kernel_can_seal and not main.takes_shared_name
        if are_apart and not first.stopped and all(each.virtual for each in first.all(Machine)):
            on_cores = int(cores() / max(1, main.run_cores * _LEAST_SHARE))
            self._width = max(1, min(MOST_LANES, on_cores, runs_in_memory(main.run_bytes)))

    def expect(self, specs: Sequence[RunSpec]) -> None:
        """These runs, in this order, in the place of those that were expected so far."""
        with self._lock:
            wanted = (each for at, each in enumerate(specs) if self._width > 1 and each not in specs[:at])
            runs = [self._find(spec) or self._new(spec) for spec in wanted]
            for each in set(self._expected) - set(runs):
                each.abandon.set()
            self._expected = runs
            self._started &= set(runs)
            self._fill_lanes()

    def made_alone(self, spec: RunSpec) -> Trace | None:
        """A look at a run that is ready, and that nothing can have disturbed."""
        with self._lock:
            run = self._find(spec)
        return run.outcome.result() if run and run.outcome.done() and not run.has_company else None

    def run(self, spec: RunSpec) -> Trace:
        """For `Launcher.run`."""
        with self._lock:
            run = self._find(spec) or self._new(spec)
            is_in_lane = run in self._started or (spec.gpus == 0 and self._width > 1)
            self._expected = [run] * is_in_lane + [each for each in self._expected if each is not run]
        if is_in_lane:
            with self._main.interrupts.during_run():
                trace = self._awaited(run)
                if self._main.interrupts.count:
                    return self._main.run_here(spec)  # Which does not start, and says why.
        else:
            trace = self._made_in_main(run)
        if trace is None or (run.has_company and not self._stands(spec, trace)):
            self.stop()
            return self._main.run_here(spec)
        if is_in_lane:
            self._main.announce(trace)
        return trace

    def stop(self) -> None:
        """Returns once nothing runs. What is ready stays."""
        with self._lock:
            self._expected = [each for each in self._expected if each.outcome.done()]
            under_way = [*self._in_lanes.values()]
        for each in under_way:
            each.abandon.set()
        for each in under_way:
            each.outcome.result()

    def _stands(self, spec: RunSpec, trace: Trace) -> bool:
        return trace.stopped == "interrupt" or (not trace.stopped and self._is_as_expected(spec, trace))

    def _new(self, spec: RunSpec) -> _Run:
        return _Run(spec, bool(self._main.prepared))

    def _find(self, spec: RunSpec) -> _Run | None:
        like = spec, bool(self._main.prepared)
        return next((each for each in self._expected if (each.spec, each.has_prepared_data) == like), None)

    def _awaited(self, run: _Run) -> Trace | None:
        with self._lock:
            self._is_main_idle = True
            self._fill_lanes()
        try:
            return run.outcome.result()
        finally:
            with self._lock:
                self._is_main_idle = False
                self._expected.remove(run)

    def _made_in_main(self, run: _Run) -> Trace | None:
        with self._in_main_lane(run):
            try:
                return self._main.run_here(run.spec)
            except DevfixError:
                if not (run.has_company and self._main.end_run()):
                    raise
                self._width = 1  # The memory or the disk may have run out.
                return None

    @contextlib.contextmanager
    def _in_main_lane(self, run: _Run) -> Iterator[None]:
        with self._lock:
            # If all the cores are taken, the run that is needed last starts anew later.
            for last in [each for each in self._expected if each in self._in_lanes.values()][
                self._width - 1 :
            ]:
                last.abandon.set()
                self._expected[self._expected.index(last)] = self._new(last.spec)
            self._in_main = run
            self._note_company()
        try:
            yield
        finally:
            self._in_main = None

    def _fill_lanes(self) -> None:
        """One core is left to the main lane, or to planning, unless that only waits."""
        for run in (each for each in self._expected if each not in self._started):
            lanes = [_LANE_WITHOUT_GPU] if run.spec.gpus == 0 else range(MOST_LANES)
            lane = next((each for each in lanes if each not in self._in_lanes), None)
            if lane is not None and len(self._in_lanes) < self._width - (not self._is_main_idle):
                self._start(run, lane)

    def _start(self, run: _Run, lane: int) -> None:
        self._started.add(run)
        self._in_lanes[lane] = run
        self._note_company()
        self._threads.submit(self._make, run, lane)

    def _note_company(self) -> None:
        runs = [
            each for each in (*self._in_lanes.values(), self._in_main) if each and not each.spec.only_imports
        ]
        for each in runs:
            each.has_company |= len(runs) > 1

    def _make(self, run: _Run, lane: int) -> None:
        trace = fault = None
        try:
            if lane not in self._twins:
                self._twins[lane] = self._opened.enter_context(self._main.twin())
            trace = self._twins[lane].run_ahead(run.spec, run.abandon)
        except (DevfixError, OSError):
            self._width = 1  # If the lane is not to blame, the run that is asked for will meet it too.
        except BaseException as error:
            fault = error
        with self._lock:
            del self._in_lanes[lane]
            if fault:
                run.outcome.set_exception(fault)
            else:
                run.outcome.set_result(trace)
            self._fill_lanes()

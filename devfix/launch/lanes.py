"""The launchers of sealed runs, which go side by side where that saves time."""

import contextlib
import dataclasses
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from devfix.common.errors import DevfixError
from devfix.launch.launcher import Launcher
from devfix.launch.program import Program
from devfix.launch.room import MOST_LANES, cores, runs_in_memory
from devfix.launch.workload import RunSpec, Workload
from devfix.trace.model import Trace
from devfix.trace.records import Crash, Machine, Outcome

T = TypeVar("T")
R = TypeVar("R")

_PORT_IS_TAKEN = re.compile(r"(?i)already in use|EADDRINUSE")


class Lanes:
    def __init__(self, main: Launcher, first: Trace) -> None:
        self.main = main
        self.options = dataclasses.replace(main.workload.options, allow_writes=False, allow_network=())
        self._may_share = all(each.virtual for each in first.all(Machine))
        self._idle: defaultdict[Program, list[Launcher]] = defaultdict(list)
        self._idle[main.workload.program] += [main] * main.can_seal
        self._opened = contextlib.ExitStack()
        self._lock = threading.Lock()
        self._width = 1

    def close(self) -> None:
        self._opened.close()

    def each(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """In the order of `items`. `work` may make sealed runs only, and may be repeated."""
        if not items:
            return []  # A Ctrl-C between runs is for the next real one.
        self._width = self._width_for(len(items))
        if self._width > 1 and len(items) > 1:
            with self.main.interrupts.during_run(), ThreadPoolExecutor(self._width) as pool:
                results = list(pool.map(work, items))
            if self._may_share:
                return results
        with self.main.interrupts.during_run():
            return [work(item) for item in items]

    def run(self, program: Program, spec: RunSpec) -> Trace:
        words, own = program.words, self.main.workload.program
        if self._is_neighbour(program):
            arguments = program.with_arguments(spec.arguments).arguments
            program, spec = own, dataclasses.replace(spec, script=program.target, arguments=arguments)
        try:
            launcher = self._take(program)
        except DevfixError:
            return Trace([Outcome(2, command=words)])  # It cannot start, as pytest if there is none.
        threads = cores() // self._width if self._width > 1 else 0
        trace = launcher.run(dataclasses.replace(spec, is_sealed=True, quiet=True, threads=threads))
        self._idle[program].insert(0, launcher)
        if any(_PORT_IS_TAKEN.search(each.error) for each in trace.all(Crash)):
            self._may_share = False
        return trace

    def _is_neighbour(self, program: Program) -> bool:
        """A script with the same `sys.path` can start from the same import of torch."""
        own, cwd = self.main.workload.program, self.options.cwd
        are_scripts = all(each.kind == "script" and each.target.endswith(".py") for each in (own, program))
        return are_scripts and program.folder(cwd) == own.folder(cwd)

    def _width_for(self, count: int) -> int:
        """One more lane must load torch first, which a few short runs do not repay."""
        main = self.main
        if not self._may_share:
            return 1
        if self._width > 1 or (count - 1) * main.run_seconds < main.start_seconds:
            return self._width
        return max(1, min(MOST_LANES, cores(), runs_in_memory(main.run_bytes)))

    def _take(self, program: Program) -> Launcher:
        with self._lock:
            if self._idle[program]:
                return self._idle[program].pop(0)
            workload = Workload(program, self.options)
            return self._opened.enter_context(Launcher(workload, compare=True, beside=self.main))


class Sealed:
    """Stands in for a launcher, and makes each run in whichever lane is free."""

    def __init__(self, lanes: Lanes, program: Program) -> None:
        self.workload, self.prepared = Workload(program, lanes.options), lanes.main.prepared
        self._lanes = lanes

    def run(self, spec: RunSpec) -> Trace:
        return self._lanes.run(self.workload.program, spec)

"""Runs one program as often as needed, each time from the same state, and returns each run's trace."""

import contextlib
import dataclasses
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol, Self

from devfix.common import temporary
from devfix.common.errors import DevfixError
from devfix.common.interrupts import Interrupts
from devfix.launch import environment, shims
from devfix.launch.idleness import Idleness
from devfix.launch.interpreter import check_program, find_python
from devfix.launch.memory import MemoryWatch
from devfix.launch.prepared_data import PreparedData
from devfix.launch.program import Program
from devfix.launch.sandbox import Sandbox, cannot_load_prepared
from devfix.launch.stdin import StdinReplay, stand_in
from devfix.launch.supervisor import Supervisor
from devfix.launch.work_folder import WorkFolder
from devfix.launch.workload import RunSpec, Workload
from devfix.trace.files import PartReader
from devfix.trace.model import Trace
from devfix.trace.records import Crash, Outcome, Record, Stopped
from devfix.trace.settings import Handover, Reply, Settings

STALL_SECONDS = 30.0
"""How long the other processes may show no sign of life after one that used torch has crashed."""

_STALLED = "a process crashed and the others seem to be waiting for it; stopping them"
_OFFLINE = {"HF_HUB_OFFLINE": "1"}
"""The Hub's client then goes to its cache at once, where it would first try again and again."""


class RunsAhead(Protocol):
    def run(self, spec: RunSpec) -> Trace: ...

    def stop(self) -> None: ...


class Launcher:
    """A context manager. Entering it starts importing torch, for all the runs to share."""

    def __init__(
        self,
        workload: Workload,
        on_record: Callable[[Record], None] | None = None,
        *,
        compare: bool = False,
        as_python: bool = False,
        beside: "Launcher | None" = None,
        with_twins: bool = False,
    ) -> None:
        """With `compare`, runs are seeded and their results recorded.

        With `as_python`, nothing is healed, and the program keeps its standard output.
        It has the downloads, prepared data and interrupts of the one that it is `beside`.
        `with_twins` prepares for a call of `twin`.
        """
        self.workload = workload
        self._program, self._options = workload.program, workload.options
        self._root, self._cwd = self._options.root.resolve(), self._options.cwd.absolute()
        self._compare, self._as_python = compare, as_python
        self._on_record = on_record or (lambda record: None)
        self._stdin = StdinReplay()
        self._greeting: Reply | None = None
        self.kernel_can_seal = False
        """Known once the first run has started."""
        self._beside = beside
        self.interrupts: Interrupts = beside.interrupts if beside else Interrupts(self._options.deadline)
        self.start_seconds = self.run_seconds = 0.0
        """How long torch took to load, and the longest run."""
        self.run_bytes = 0
        """The most memory that a run took."""
        self.run_cores = 0.0
        """The most cores that one kept busy, on average."""
        self.takes_shared_name = False
        """As in `Reply`, of any run."""
        self.ahead: RunsAhead | None = None
        self._with_twins, self._is_twin = with_twins, False
        self._abandon: threading.Event | None = None
        """Of the run that is being made ahead."""

    def __enter__(self) -> Self:
        self._python = python = find_python(self._options.python, self._cwd)
        variables = environment.recording(environment.entering(self._options.python and python))
        if self._compare:
            variables.setdefault("PYTHONHASHSEED", "0")
        check_program(self._program, python, self._cwd, variables)
        with contextlib.ExitStack() as stack:
            self._work = WorkFolder()
            stack.callback(self._work.remove)
            stack.enter_context(temporary.writing_in(self._work.folder))
            self._work.reset()
            if self._beside:
                self._work.learn_from(self._beside._work)
            if self._program.kind == "command":
                shims.shim_python(self._work.shims, variables)
            self._sandbox = Sandbox(self._work, self._root, self._cwd, self._options)
            self._variables = self._sandbox.environment(variables)
            self._start_server()
            stack.callback(lambda: self._supervisor.close())
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def _start_server(self) -> None:
        self._entered = time.monotonic()
        if self._beside and self._is_twin:
            differing = dict(self._variables.items() - self._beside._variables.items())
            handover = Handover(str(self._work.folder), differing)
            self._supervisor: Supervisor = self._beside._supervisor.of_twin(handover)
            return
        self._supervisor = Supervisor.of_new_server(
            self._program,
            self._python,
            self._root,
            self._cwd,
            self._variables,
            self._work.folder,
            keeps_stdout=self._as_python,
            with_twins=self._with_twins,
        )

    def twin(self) -> "Launcher":
        """One beside this, to be entered, whose server is a copy of this one's and need not import torch."""
        twin = Launcher(self.workload, compare=self._compare, beside=self)
        twin._is_twin = True
        return twin

    def run(self, spec: RunSpec) -> Trace:
        """A timeout or Ctrl-C stops the program, and the trace so far says so in its `Outcome`."""
        if self.ahead and not spec.is_sealed:
            return self.ahead.run(spec)
        if ahead := (self._beside or self).ahead:
            ahead.stop()
        return self.run_here(spec)

    def run_here(self, spec: RunSpec) -> Trace:
        """For `ahead`, which has no such run ready."""
        try:
            return self._run(spec)
        except DevfixError as error:
            if not spec.is_sealed:
                raise
            # Nobody asked for this run, so it costs no other: neither their server nor their room.
            if not self.end_run():
                self._supervisor.close()
                self._start_server()
                self._greeting = None
            self._work.reset()
            is_full = error.args == temporary.full(self._work.folder).args
            return Trace([Outcome(2, "disk" if is_full else "lost", self._program_of(spec).words)])

    def run_ahead(self, spec: RunSpec, abandon: threading.Event) -> Trace | None:
        """Unannounced, and from any thread. None if it was abandoned, or only `run` can tell its outcome.

        That is so if it reads its input, downloads something new, or cannot load the prepared data.
        """
        self._abandon = abandon
        try:
            if self._beside:
                self._work.learn_from(self._beside._work)
            trace = self._run(spec)
        except DevfixError:
            self.end_run()
            raise
        finally:
            self._abandon = None
        if self._work.has_new_downloads:
            self._work.drop_new_downloads()
            return None
        is_cut_off = abandon.is_set() or trace.stopped == "interrupt"
        return None if is_cut_off or (self.prepared and cannot_load_prepared(trace)) else trace

    def announce(self, records: Iterable[Record]) -> None:
        for record in () if self._abandon else records:
            self._on_record(record)

    def end_run(self) -> bool:
        """After an error. False if the server has died."""
        return self._supervisor.end_run()

    @property
    def _stops_asked(self) -> int:
        """The first interrupts the program, and the second kills it."""
        return 2 if self._abandon and self._abandon.is_set() else self.interrupts.count

    def _program_of(self, spec: RunSpec) -> Program:
        program = dataclasses.replace(self._program, target=spec.script or self._program.target)
        return program.with_arguments(spec.arguments)

    def _run(self, spec: RunSpec) -> Trace:
        sandbox = self._sandbox
        if self._program.is_generated:
            spec = dataclasses.replace(spec, is_sealed=True, quiet=True)
        # The end of a run that nobody waits for must not use up a Ctrl-C.
        interruptible = contextlib.nullcontext() if self._abandon else self.interrupts.during_run()
        with interruptible, temporary.writing_in(self._work.folder):
            system = self._await_server(spec.quiet)
            if system is None:
                return Trace([Outcome(128 + signal.SIGINT, "interrupt", self._program.words)])
            settings = sandbox.applied_to(self._settings(spec))
            records, outcome = self._attempt(settings, spec)
            has_downloaded = not (spec.is_sealed or self._abandon) and sandbox.keep_downloads()
            may_retry = not (self._as_python or self._abandon)
            if may_retry and sandbox.mend_failure(Trace([*records, outcome]), has_downloaded):
                records, outcome = self._attempt(settings, spec)
                if not spec.is_sealed:
                    sandbox.keep_downloads()
            try:
                self._work.check_room(Trace(records).all(Crash) if sandbox.protects_files else ())
            except DevfixError:
                if not spec.is_sealed:
                    raise
                # As for one that fills the memory. Its files must not take the next run's room.
                outcome = dataclasses.replace(outcome, stopped=outcome.stopped or "disk")
                records = [each for each in records if not isinstance(each, Crash)]
                self._work.reset()
            if not self._beside:
                sandbox.prepared.take_from_first_run(has_ended=not (outcome.status or outcome.stopped))
        output, self._supervisor.output.suspects = self._supervisor.output.suspects, {}
        closing: list[Record] = [*sandbox.gaps(system), *sandbox.denials_in(output, system), outcome]
        if spec.keep_in:
            self._work.keep_shadow(spec.keep_in)
        self.announce(closing)
        return Trace([*records, *closing])

    def _settings(self, spec: RunSpec) -> Settings:
        """What the traced processes are told."""
        options, work, program = self._options, self._work, self._program_of(spec)
        return Settings(
            root=str(self._root),
            gpus=options.gpus if spec.gpus is None else spec.gpus,
            gpu_memory=options.gpu_memory,
            weightless=options.weightless,
            heal=spec.gpus != 0 and not self._as_python,
            healed_tries=tuple(spec.healed_tries),
            gives_way=spec.gives_way,
            parts_folder=str(work.parts),
            fast_forward=spec.fast_forward,
            cuts=None if spec.cuts is None else tuple(spec.cuts),
            code_folder=str(work.code),
            server_pid=self._supervisor.pid,
            compare=self._compare,
            seed=spec.seed,
            draws_file=work.store_draws(spec.draws),
            lift=options.lift,
            tests_file="" if spec.tests is None else work.store_tests(spec.tests),
            plain=spec.plain or (options.lift and spec.gpus == 0),
            command=() if spec.arguments is None else program.command(self._python, self._cwd),
            variables={**spec.variables, **(_OFFLINE if spec.is_sealed else {})},
            is_sealed=spec.is_sealed,
            threads=spec.threads,
            records_parsers=spec.records_parsers,
            package=spec.package,
            only_imports=spec.only_imports,
        )

    def _attempt(self, settings: Settings, spec: RunSpec) -> tuple[list[Record], Outcome]:
        timeout = min(
            (each for each in (spec.timeout, self._options.timeout) if each is not None), default=None
        )
        while True:  # Again only if the program needed torch imported in another way.
            self._work.reset()
            if spec.starts_from:
                self._work.start_from(spec.starts_from)
            self.prepared.offer(self._work)
            stored = self._work.store(self._root, spec.patched)
            with self._input_for(spec) as stdin:
                self._supervisor.start(dataclasses.replace(settings, patched=stored), stdin)
                records, reply, stopped = self._watch(spec, timeout)
            if stopped or not reply.again:
                return records, Outcome(reply.status, stopped, self._program_of(spec).words)

    def _input_for(self, spec: RunSpec) -> contextlib.AbstractContextManager[int]:
        if spec.is_sealed:
            return _no_input()
        return stand_in(self._abandon.set) if self._abandon else self._stdin.for_run()

    @property
    def prepared(self) -> PreparedData:
        return self._beside.prepared if self._beside else self._sandbox.prepared

    @property
    def folder(self) -> Path:
        """For what is to last as long as this launcher."""
        return self._work.folder

    @property
    def can_seal(self) -> bool:
        """Whether it may make sealed runs: the user has allowed it nothing."""
        return self._sandbox.can_seal

    def _await_server(self, quiet: bool) -> Reply | None:
        """None if the run is not to start."""
        while self._greeting is None and not self._stops_asked:
            self._greeting, _ = self._supervisor.poll(quiet)
            self.start_seconds = time.monotonic() - self._entered
            if self._greeting:
                self.kernel_can_seal = self._greeting.confines and self._greeting.monitors
                self._idleness = Idleness(self._supervisor.pid)
                for gap in () if self._is_twin else self._sandbox.gaps(self._greeting):
                    print(f"devfix: warning: {gap.message}", file=sys.stderr, flush=True)
        return None if self._stops_asked else self._greeting

    def _watch(self, spec: RunSpec, timeout: float | None) -> tuple[list[Record], Reply, Stopped]:
        parts, memory = PartReader(self._work.parts), MemoryWatch()
        started = last_alive = time.monotonic()
        crashes: set[Crash] = set()
        stopped: Stopped = ""
        stops = 0
        # With a timeout, the user has said how long to wait.
        may_stop_waiting = self._options.timeout is None and not self._as_python
        self._idleness.start_run()
        reply = None
        while reply is None:
            # What a program prints and raises once it is being stopped is only noise.
            reply, printed = self._supervisor.poll(spec.quiet or stops > 0)
            fresh = [record for record in self._poll(parts) if not (stops and isinstance(record, Crash))]
            self.announce(fresh)
            shortage = "" if reply else memory.shortage(() if self._options.weightless else fresh)
            if shortage and not spec.is_sealed:
                advice = "" if self._options.weightless else "; --weightless checks a model of any size"
                raise DevfixError(f"{shortage}, so it was stopped{advice}")
            crashes.update(record for record in fresh if isinstance(record, Crash))
            now = time.monotonic()
            if printed or fresh:
                last_alive = now
            timed_out = bool(shortage) or (timeout is not None and now - started > timeout)
            stalled = any(crash.frames for crash in crashes) and now - last_alive > STALL_SECONDS
            waits = may_stop_waiting and self._idleness.waits_for_ever(fresh)
            if self._stops_asked:
                stopped = "interrupt"
            elif reply is None and not stops and (timed_out or (waits and not crashes)):
                stopped = "memory" if shortage else "timeout" if timed_out else "waiting"
            if reply is None and stops < max(self._stops_asked, bool(stopped), stalled):
                if stalled and self._abandon:
                    self._abandon.set()
                elif stalled and not stopped:
                    print(f"devfix: {_STALLED}", file=sys.stderr, flush=True)
                self._supervisor.stop()
                stops += 1
        seconds = time.monotonic() - started
        self.run_seconds = max(self.run_seconds, seconds)
        self.run_cores = max(self.run_cores, reply.cpu_seconds / seconds)
        self.takes_shared_name |= reply.takes_shared_name
        self.run_bytes = max(self.run_bytes, memory.most_taken)
        records = [record for record in parts.records if not isinstance(record, Crash) or record in crashes]
        return [*records, *parts.lines()], reply, stopped

    def _poll(self, parts: PartReader) -> list[Record]:
        try:
            return parts.poll()
        finally:
            self._work.check_records()  # Also the better explanation for a damaged record.


@contextlib.contextmanager
def _no_input() -> Iterator[int]:
    with open(os.devnull) as nothing:
        yield nothing.fileno()

"""Trace, diagnose, rewrite, verify.

libcst is imported only once the program is starting, so that the two overlap.
"""

import contextlib
import dataclasses
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, TypeVar

from devfix.common.interrupts import Interrupts
from devfix.common.redaction import Secrets
from devfix.findings.model import Finding, Fix, Report
from devfix.findings.redacted import without_data, without_secrets
from devfix.launch import Launcher, RunSpec, Workload
from devfix.launch.options import Options
from devfix.source.text import Source
from devfix.trace.files import read_trace
from devfix.trace.model import Trace
from devfix.trace.records import Machine, Record
from devfix.verify.runner import Runner
from devfix.verify.suite_runner import SuiteRunner
from devfix.verify.traced_files import add_sources
from devfix.verify.verdict import Verdict, unchecked

if TYPE_CHECKING:
    from devfix.diagnosis.symptoms import Evidence
    from devfix.verify.both_machines import BothMachines
    from devfix.verify.search import Search

T = TypeVar("T")

_NO_PROGRAM = "no program was given to run"


@dataclass(frozen=True)
class Verification:
    verdicts: tuple[Verdict, ...]
    passes: bool
    """The patched program ran to its end."""

    @property
    def failures(self) -> tuple[str, ...]:
        """For each fix, why it does not hold, or an empty string."""
        return tuple("" if each.holds else each.reason for each in self.verdicts)


def _ignore(_: object) -> None:
    return None


class Fixer:
    """A context manager, so that all its runs share one import of torch."""

    def __init__(
        self,
        program: Sequence[str],
        options: Options,
        on_phase: Callable[[str], None] = _ignore,
        on_record: Callable[[Record], None] = _ignore,
    ) -> None:
        if options.portable and options.gpus == 0:
            # `--portable` compares with a run on GPUs, and makes the run with none itself.
            options = dataclasses.replace(options, gpus=None)
        self._workload = Workload.parse(program, options) if program else None
        self._options, self._on_phase, self._on_record = options, on_phase, on_record
        self._recorded = Trace(each for path in options.traces for each in read_trace(path))
        self._sources: dict[str, Source] = {}
        self._comments: list[Fix] = []
        self._stack = contextlib.ExitStack()
        self._runner: Runner | None = None
        self._interrupts: Interrupts | None = None
        self._search: Search | None = None
        self._machines: BothMachines | None = None
        self._suite_objects = False

    def __enter__(self) -> Self:
        if self._workload:
            launcher = self._stack.enter_context(Launcher(self._workload, self._on_record, compare=True))
            self._interrupts = launcher.interrupts
            self._runner = (SuiteRunner if self._options.lift else Runner)(launcher, self._sources)
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def report(self) -> Report:
        with self._interrupts.deferred() if self._interrupts else contextlib.nullcontext():
            return self._redacted(self._report())

    def _redacted(self, value: T) -> T:
        secrets = Secrets([self._workload.program.words] if self._workload else [], folder=self._options.cwd)
        return without_data(without_secrets(value, secrets), self._sources.values())

    def _report(self) -> Report:
        from devfix.analysis.workspace import Workspace
        from devfix.diagnosis.symptoms import Evidence
        from devfix.verify.assembly import assemble, unverified_findings
        from devfix.verify.both_machines import BothMachines
        from devfix.verify.search import Search
        from devfix.verify.suite_verifier import SuiteVerifier
        from devfix.verify.verifier import Verifier

        options = self._options
        add_sources(self._sources, options.root, self._recorded)
        if self._runner is None:
            return plan(self._recorded, self._sources, options)
        self._on_phase("tracing")
        trace = self._runner.first()
        add_sources(self._sources, options.root, trace)
        original = Evidence(trace, Workspace(self._sources, options.exclude, options.root, trace))
        verifier: Verifier
        if isinstance(self._runner, SuiteRunner):
            verifier = SuiteVerifier(self._runner, original, self._on_phase)
            search, findings = verifier.search(options)
        else:
            verifier = Verifier(self._runner, original, self._on_phase)
            search = Search(verifier, original, options)
            findings = search.findings()
        self._search = search
        recorded = Evidence(self._recorded, original.workspace)
        findings += unverified_findings(
            recorded, options, "the program does not have this mismatch here", original
        )
        if options.portable:
            self._machines = BothMachines(verifier, self._runner, self._on_phase)
            return self._portable_report(findings, original, search, self._machines)
        report = assemble(findings, original, search.current, options)
        if isinstance(verifier, SuiteVerifier):
            report = verifier.with_failing_tests(report, search)
            self._suite_objects = bool(verifier.objection)
            return report
        if options.gpus is None and _borrowed_gpus(search.current.trace):
            report = self._with_needed_gpu(report, verifier.needs_gpu([each.fix for each in search.accepted]))
        return report

    def _portable_report(
        self, findings: list[Finding], original: "Evidence", search: "Search", machines: "BothMachines"
    ) -> Report:
        from devfix.verify.assembly import assemble
        from devfix.verify.portability import Portability

        self._on_phase("searching the project")
        others = [each.fix for each in search.accepted]
        portability = Portability(search.current.trace, self._sources, self._options, others)
        outcome = machines.verify(search.current, others, portability.fixes)
        if outcome.faults:
            # A name that only the trace vouched for may be the cause.
            plain = Portability(Trace(), self._sources, self._options, others)
            if plain.fixes != portability.fixes:
                second = machines.verify(search.current, others, plain.fixes)
                if second.faults <= outcome.faults:
                    portability, outcome = plain, second
        findings = findings + portability.judged(
            outcome.verdicts.__getitem__, search.current.trace, outcome.failed_at
        )
        report = assemble(findings, original, outcome.with_gpus, self._options, outcome.visits)
        run = dataclasses.replace(
            report.run,
            no_verdict=report.run.no_verdict or outcome.failure,
            passes_when_fixed=report.run.passes_when_fixed and not outcome.failure,
        )
        return portability.described(dataclasses.replace(report, run=run), source_only=False)

    def _with_needed_gpu(self, report: Report, failure: str) -> Report:
        if not (failure and self._workload):
            return report
        python = ["--python", self._options.python] if self._options.python else []
        command = shlex.join(
            ["devfix", "fix", "--gpus", "0", *python, *Secrets().redact_command(self._workload.program.words)]
        )
        needs_gpu = f"Here it {failure.rstrip('.')}. To fix that, run: {command}"
        return dataclasses.replace(report, run=dataclasses.replace(report.run, needs_gpu=needs_gpu))

    def verify(self, fixes: Sequence[Fix]) -> Verification:
        """Runs the program with just these fixes."""
        return self._redacted(self._verify(fixes))

    def _verify(self, fixes: Sequence[Fix]) -> Verification:
        if self._search is None:
            return Verification((unchecked(_NO_PROGRAM),) * len(fixes), passes=False)
        others = [each for each in fixes if not each.places]
        verdicts, after = self._search.verify(others, self._comments)
        if self._machines is None:
            return Verification(tuple(verdicts), after.trace.succeeded and not self._suite_objects)
        outcome = self._machines.verify(after, others, [each for each in fixes if each.places])
        by_fix = dict(zip(others, verdicts, strict=True)) | outcome.verdicts
        passes = outcome.with_gpus.trace.succeeded and not outcome.failure
        return Verification(tuple(by_fix[each] for each in fixes), passes)

    def suppress(self, finding: Finding) -> Fix:
        from devfix.analysis.workspace import Workspace
        from devfix.diagnosis.suppression import ignore_comment
        from devfix.verify.portability import RULES

        self._comments.append(
            ignore_comment(Workspace(self._sources), finding, at_each_step=finding.rule in RULES)
        )
        return self._comments[-1]


def record(program: Sequence[str], options: Options, on_record: Callable[[Record], None] = _ignore) -> Trace:
    with Launcher(Workload.parse(program, options), on_record) as launcher:
        return (SuiteRunner if options.lift else Runner)(launcher, {}).first()


def run_protected(program: Sequence[str], options: Options) -> Trace:
    """Runs it once, in full and with no healing, but with its writes in the shadow folder."""
    workload = Workload.parse(program, dataclasses.replace(options, timeout=None))
    with Launcher(workload, as_python=True) as launcher:
        return launcher.run(RunSpec())


def plan(trace: Trace, sources: dict[str, Source], options: Options) -> Report:
    """Diagnoses a trace without running anything, so no fix is verified."""
    from devfix.analysis.workspace import Workspace
    from devfix.diagnosis.symptoms import Evidence
    from devfix.verify.assembly import assemble, unverified_findings
    from devfix.verify.portability import Portability

    evidence = Evidence(trace, Workspace(sources, options.exclude, options.root, trace))
    findings = unverified_findings(evidence, options, _NO_PROGRAM)
    if not options.portable:
        return assemble(findings, evidence, evidence, options)
    others = [each.fix for each in findings if each.fix]
    portability = Portability(trace, sources, options, others, has_program=False)
    report = assemble(findings + portability.unrun(), evidence, evidence, options)
    return portability.described(report, source_only=True)


def _borrowed_gpus(trace: Trace) -> bool:
    """Whether the program passed on virtual GPUs, which it got only because this machine has no real one."""
    return trace.succeeded and trace.touched_gpu and all(each.virtual for each in trace.all(Machine))
